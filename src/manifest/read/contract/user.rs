//! Reads `[user]`, the simulated user.

use crate::{
    format::UserSettings,
    manifest::{
        parse::tree::Node,
        read::{
            expressions::{read_expression, read_template},
            reader::Reader,
        },
    },
};

const DEFAULT_MAX_TURNS: u32 = 10;

pub fn read_user_settings(reader: &mut Reader, contract: &Node) -> Option<UserSettings> {
    let table = contract.get("user")?;
    let from = read_expression(reader, table, "from", &[&["message", "input", "steps"]]);
    let instructions = table.get("instructions")?;
    if instructions.as_text()?.trim().is_empty() {
        let help = "say who the user is, what they want, and when they are done";
        reader.error(&instructions.place, "the user has no instructions", help);
    }
    Some(UserSettings {
        place: table.place.clone(),
        instructions: read_template(reader, instructions, &[&["input", "data"]])?,
        runner: table.string("runner")?,
        max_turns: table
            .number("max_turns")
            .map_or(DEFAULT_MAX_TURNS, |turns| turns as u32),
        from,
    })
}
