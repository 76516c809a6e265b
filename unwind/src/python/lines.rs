//! A code object's table from instructions to lines. CPython describes the two formats in `lnotab_notes.txt`
//! and `locations.md`.
//!
//! Both functions give the line of an instruction, counted from the code's first line. An instruction that has
//! none gets that of the one before.

/// Pairs of a length in bytes and a step in lines.
pub(super) fn in_pairs(mut table: impl Iterator<Item = u8>, instruction: u64) -> i64 {
    let (mut end, mut line) = (0, 0);
    while end <= 2 * instruction
        && let (Some(length), Some(step)) = (table.next(), table.next())
    {
        end += u64::from(length);
        line += if step as i8 == i8::MIN { 0 } else { i64::from(step as i8) };
    }
    line
}

/// Entries of varying size, of which only the first byte has its top bit set.
pub(super) fn in_locations(mut table: impl Iterator<Item = u8>, instruction: u64) -> i64 {
    let (mut end, mut line) = (0, 0);
    while end <= instruction
        && let Some(first) = table.find(|byte| byte & 0x80 != 0)
    {
        end += u64::from(first & 7) + 1;
        line += match first >> 3 & 15 {
            form @ 10..=12 => i64::from(form) - 10,
            13 | 14 => signed_number(&mut table),
            _ => 0,
        };
    }
    line
}

/// Six bits to a byte, lowest first, with the sign in the lowest bit of all.
fn signed_number(table: &mut impl Iterator<Item = u8>) -> i64 {
    let mut number = 0;
    for (shift, byte) in (0..u32::BITS).step_by(6).zip(table) {
        number |= i64::from(byte & 0x3f) << shift;
        if byte & 0x40 == 0 {
            break;
        }
    }
    if number & 1 == 1 { -(number >> 1) } else { number >> 1 }
}
