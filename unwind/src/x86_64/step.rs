//! Steps from a frame to its caller: with framehop, and with no tables at all.

use super::{CALLEE_SAVED, FP, PC, SP};
use crate::cursor::{Cursor, Registers, Slot, Source, Stop};
use crate::frame::Frame;
use crate::memory::Memory;
use crate::modules::Bytes;
use crate::shapes::Shape;
use crate::tables::{Row, Storage};
use framehop::x86_64::{CacheX86_64, UnwindRegsX86_64, UnwinderX86_64};
use framehop::{FrameAddress, Unwinder as _};
use gimli::{CfaRule, RegisterRule};

pub(crate) type Framehop = UnwinderX86_64<Bytes, Storage>;
pub(crate) type FramehopCache = CacheX86_64<Storage>;

/// framehop's rules hold offsets as 16-bit counts of words. It also takes only 32-bit addresses.
const MAX_FIXED_FRAME: i64 = 8 * i16::MAX as i64;

pub(crate) fn shape_of(row: &Row) -> Shape {
    let in_words = |offset: i64| offset % 8 == 0 && offset.unsigned_abs() <= MAX_FIXED_FRAME as u64;
    let only_saves = row.registers().all(|(register, rule)| {
        *register != SP && matches!(rule, RegisterRule::Offset(offset) if *offset < 0 && in_words(*offset))
    });
    match (row.register(PC), row.cfa()) {
        (Some(RegisterRule::Undefined), _) => Shape::Outermost,
        _ if !only_saves || row.end_address() > u32::MAX.into() => Shape::Special,
        (Some(RegisterRule::Offset(-8)), &CfaRule::RegisterAndOffset { register, offset }) => {
            match register {
                SP if offset > 0 && in_words(offset) => Shape::Fixed,
                FP if offset == 16 && row.register(FP) == Some(RegisterRule::Offset(-16)) => Shape::Framed,
                _ => Shape::Special,
            }
        }
        _ => Shape::Special,
    }
}

fn saved_at(address: u64) -> Slot {
    Slot::Unread(Source::Memory(address))
}

/// For a `Fixed` or `Framed` frame.
pub(crate) fn step_with_framehop(
    framehop: &Framehop,
    cache: &mut FramehopCache,
    frame: Frame,
    shape: Shape,
    cursor: &mut Cursor,
) -> Result<(), Stop> {
    const UNTOUCHED: u64 = 0;
    let fp = if shape == Shape::Framed { cursor.value(FP)? } else { UNTOUCHED };
    let mut registers = UnwindRegsX86_64::new(0, cursor.value(SP)?, fp);
    // Each word "holds" its own address, so framehop says where registers are saved and the cursor reads them.
    let address = FrameAddress::InstructionPointer(frame.to_bits());
    let Ok(Some(return_slot)) = framehop.unwind_frame(address, &mut registers, cache, &mut Ok) else {
        return Err(Stop::Stuck);
    };
    let caller_fp = match registers.bp() {
        UNTOUCHED => cursor.registers.get(FP),
        slot => saved_at(slot),
    };
    cursor.registers = Registers::UNKNOWN;
    for register in CALLEE_SAVED {
        cursor.registers.set(register, Slot::Lost);
    }
    cursor.registers.set(FP, caller_fp);
    cursor.registers.set(SP, Slot::Known(registers.sp()));
    cursor.registers.set(PC, saved_at(return_slot));
    Ok(())
}

/// Assumes a frame pointer, unless the instruction shows that the function has no frame at this moment.
pub(crate) fn step_without_tables(may_be_stub: bool, cursor: &mut Cursor) -> Result<(), Stop> {
    let (pc, sp) = (cursor.value(PC)?, cursor.value(SP)?);
    let return_slot = if may_be_stub && cursor.memory.bytes(pc).is_some_and(is_frameless) {
        cursor.registers = cursor.registers.across_call();
        sp
    } else {
        let fp = cursor.value(FP)?;
        if fp < sp || fp % 8 != 0 {
            return Err(Stop::Stuck);
        }
        cursor.registers = Registers::UNKNOWN;
        cursor.registers.set(FP, saved_at(fp));
        fp.wrapping_add(8)
    };
    cursor.registers.set(PC, saved_at(return_slot));
    cursor.registers.set(SP, Slot::Known(return_slot.wrapping_add(8)));
    Ok(())
}

/// lld and mold give PLT entries no tables, and the C runtime's `_init` and `_fini` have none either.
fn is_frameless(code: [u8; 4]) -> bool {
    matches!(
        code,
        [0xff, 0x25, ..] // jmp *slot(%rip)
            | [0xf2, 0xff, 0x25, _] // the same with a bnd prefix
            | [0xf3, 0x0f, 0x1e, 0xfa] // endbr64
            | [0x55, 0x48, 0x89, 0xe5] // push %rbp; mov %rsp, %rbp
            | [0xc3, ..] // ret
    )
}

/// Whether the bytes before `return_address` can be a call.
pub(crate) fn follows_call(return_address: u64, memory: &mut Memory) -> bool {
    let mut opcode = |length| memory.bytes(return_address.wrapping_sub(length));
    let is_indirect = |code: Option<[u8; 2]>| matches!(code, Some([0xff, operand]) if operand >> 3 & 7 == 2);
    matches!(opcode(5), Some([0xe8, _]))
        || [2, 3, 4, 6, 7].into_iter().any(|length| is_indirect(opcode(length)))
}
