//! File handling that stays safe among files that a target has made.

mod folder;
mod platform;
pub mod recursive;
mod scratch;
pub mod stamp;

pub use self::{
    folder::{Folder, plain_mode},
    platform::{Symlinks, descriptor_path},
    recursive::set_mode,
    scratch::ScratchDir,
    stamp::FileStamp,
};
