//! File handling that stays safe among files that a target has made.

mod folder;
mod platform;
pub mod recursive;
mod scratch;
pub mod stamp;

pub use self::{
    folder::Folder,
    platform::{Symlinks, descriptor_path},
    recursive::set_mode,
    scratch::{RemoveOnDrop, ScratchDir},
    stamp::FileStamp,
};
