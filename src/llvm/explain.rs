//! Shows the analysis of each site under `-Rpass-analysis=paa`.

use super::shim;
use super::snapshot::{Snapshot, name_of};
use crate::analysis::{self, Region, Site};
use crate::ir::{BlockId, Names, Op, ValueId};
use inkwell::values::AsValueRef;
use std::ffi::CString;

/// Costs nothing unless the user asked.
pub fn explain(snapshot: &Snapshot, sites: &[Site]) {
    // SAFETY: a live function.
    if !unsafe { shim::paa_wants_analysis(snapshot.handle.as_value_ref()) } {
        return;
    }
    for site in sites {
        let text = CString::new(analysis::describe(&snapshot.function, snapshot, site)).unwrap_or_default();
        let block = snapshot.block(site.region.entry(&snapshot.function));
        let start = match site.region {
            Region::Loop(id) => snapshot.loop_starts[id],
            Region::Run { .. } => std::ptr::null_mut(),
        };
        // SAFETY: a live block, a live or null location, and a C string.
        unsafe { shim::paa_analysis_remark(block.as_mut_ptr(), start, text.as_ptr()) }
    }
}

/// Clang names values only under `-fno-discard-value-names`. The others go by their ids.
impl Names for Snapshot<'_> {
    fn value_name(&self, id: ValueId) -> String {
        // SAFETY: a live value.
        let name = unsafe { name_of(self.raw(id)) };
        match self.function.values[id].op {
            Op::Global { .. } => format!("@{name}"),
            _ if !name.is_empty() => format!("%{name}"),
            Op::Argument(index) => format!("arg{index}"),
            _ => id.to_string(),
        }
    }

    fn block_name(&self, id: BlockId) -> String {
        match self.block(id).get_name().to_string_lossy() {
            name if name.is_empty() => id.to_string(),
            name => format!("%{name}"),
        }
    }
}
