pub mod check;
pub mod deliver;
pub mod program;
pub mod reference;
pub mod script;
pub mod timeline;
