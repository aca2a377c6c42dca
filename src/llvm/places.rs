//! Source locations and remarks.

use super::shim;
use super::snapshot::Snapshot;
use crate::analysis::{Region, Site};
use crate::ir::{LoopId, Type, ValueId};
use crate::store::units::{Place, Places};
use inkwell::llvm_sys::debuginfo::*;
use inkwell::llvm_sys::prelude::LLVMMetadataRef;
use inkwell::values::AsValueRef;
use std::ffi::{CString, c_char};
use std::path::Path;

/// The location, then each call that it was inlined into.
fn frames(location: LLVMMetadataRef) -> impl Iterator<Item = Place> {
    let present = |location: LLVMMetadataRef| (!location.is_null()).then_some(location);
    // SAFETY: each is a live location that is not null.
    let locations = std::iter::successors(present(location), move |&inner| {
        present(unsafe { LLVMDILocationGetInlinedAt(inner) })
    });
    locations.filter_map(move |location| unsafe {
        let file = present(LLVMDIScopeGetFile(LLVMDILocationGetScope(location)))?;
        let text = |get: unsafe extern "C" fn(LLVMMetadataRef, *mut u32) -> *const c_char| {
            let mut length = 0;
            let start = get(file, &mut length);
            if length == 0 {
                String::new()
            } else {
                String::from_utf8_lossy(std::slice::from_raw_parts(start.cast(), length as usize))
                    .into_owned()
            }
        };
        let file =
            Path::new(&text(LLVMDIFileGetDirectory)).join(text(LLVMDIFileGetFilename)).display().to_string();
        Some(Place {
            file,
            line: LLVMDILocationGetLine(location),
            column: LLVMDILocationGetColumn(location),
            loads_pointer: false,
            is_inlined: false,
        })
        .filter(|place| place.line > 0)
    })
}

impl Snapshot<'_> {
    fn location(&self, instruction: ValueId) -> LLVMMetadataRef {
        // SAFETY: a live instruction.
        unsafe { LLVMInstructionGetDebugLoc(self.instruction(instruction).as_value_ref()) }
    }

    fn start(&self, region: Region) -> LLVMMetadataRef {
        match region {
            Region::Loop(id) => self.loop_starts[id],
            Region::Run { first, .. } => self.location(first),
        }
    }

    pub fn line(&self, instruction: ValueId) -> Option<u32> {
        frames(self.location(instruction)).next().map(|place| place.line)
    }

    pub fn places(&self, site: &Site, inner: impl Iterator<Item = LoopId>) -> Places {
        let start = frames(self.start(site.region)).next();
        // The user's `v.size()`, rather than the line of the header that it was inlined from.
        let place = |instruction: ValueId| {
            let all = || frames(self.location(instruction));
            let value = &self.function.values[instruction];
            let loads_pointer = value.effect.is_load() && value.ty == Type::Pointer;
            let is_inlined = all().count() != frames(self.start(site.region)).count();
            all()
                .find(|place| start.as_ref().is_some_and(|start| start.file == place.file))
                .or_else(|| all().next())
                .map(|place| Place { loads_pointer, is_inlined, ..place })
        };
        let pairs = site
            .version
            .iter()
            .flat_map(|found| found.pairs())
            .map(|pair| [pair.first, pair.second].map(place))
            .collect();
        let refusal = site.version.as_ref().err();
        Places {
            pairs,
            inner: inner.map(|id| frames(self.loop_starts[id]).next()).collect(),
            culprit: refusal.and_then(|refusal| place(refusal.culprit?)),
            reloaded: refusal.and_then(|refusal| place(refusal.reloaded?)),
            start,
        }
    }

    /// Clang shows it under `-Rpass=paa` or `-Rpass-missed=paa`.
    pub fn remark(&self, region: Region, missed: bool, text: &str) {
        let (block, text) =
            (self.block(region.entry(&self.function)), CString::new(text).unwrap_or_default());
        // SAFETY: a live block, a live or null location, and a C string.
        unsafe { shim::paa_remark(block.as_mut_ptr(), self.start(region), missed, text.as_ptr()) }
    }
}
