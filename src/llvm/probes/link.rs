//! Gives a module its area, its copy of the runtime, and the constructors that join the two.

use super::{Pointer, Probes};
use crate::format::Document;
use crate::ir::FunctionId;
use crate::llvm::emit::Value;
use crate::llvm::host::{Function, Host};
use crate::llvm::{fault, shim};
use crate::profile::layout::Layout;
use crate::profile::{SourceId, SourceLayout};
use crate::request::Request;
use crate::runtime::{self, Routine};
use anyhow::{Context as _, Result};
use inkwell::GlobalVisibility;
use inkwell::module::Linkage;
use std::ffi::{CStr, CString};
use std::os::unix::ffi::OsStrExt;

/// Every object of a program joins the list before any attaches it.
const JOINING: i32 = 1;
const ATTACHING: i32 = 2;
const LOOP_AREA: &str = "paa.loops";
/// `shim/facts.cpp` knows it by this name.
const BRANCH_AREA: &str = "paa.branches";

impl Probes<'_> {
    pub(super) fn routine(&self, routine: Routine) -> Result<Pointer> {
        let (module, name, code) =
            (&self.host.module, CString::new(routine.name())?, self.machine()?.code(routine));
        // SAFETY: a live module, a C string, and a slice with its length.
        let add = || unsafe {
            Function::new(shim::paa_add_routine(
                module.as_mut_ptr(),
                name.as_ptr(),
                code.as_ptr(),
                code.len(),
            ))
        };
        Ok(module
            .get_function(routine.name())
            .or_else(add)
            .context("the runtime is no function")?
            .as_global_value()
            .as_pointer_value())
    }

    /// Starts on a word, and ends with a null.
    fn text(&self, bytes: &[u8]) -> Pointer {
        let (context, length) = (self.writer.context.raw(), bytes.len() as u32);
        #[allow(deprecated, reason = "LLVM 18 lacks its successor")]
        let make = inkwell::llvm_sys::core::LLVMConstStringInContext;
        // SAFETY: a live context, and a slice with its length.
        let text = self.global(unsafe { Value::new(make(context, bytes.as_ptr().cast(), length, 0)) });
        text.set_constant(true);
        text.set_alignment(8);
        text.as_pointer_value()
    }

    /// Whether the pass has already given the module its probes.
    pub fn are_linked(host: &Host) -> bool {
        host.module.get_global(LOOP_AREA).is_some()
    }

    pub fn count_branches_in(host: &Host) -> bool {
        host.module.get_global(BRANCH_AREA).is_some()
    }

    pub fn link(self, request: &Request, module: FunctionId, version: Option<SourceLayout>) -> Result<()> {
        self.link_as(LOOP_AREA, request, module, SourceId::default(), version)
    }

    pub fn link_branches(
        self,
        request: &Request,
        source: SourceId,
        version: Option<SourceLayout>,
    ) -> Result<()> {
        if self.branches.is_empty() {
            return Ok(());
        }
        self.link_as(BRANCH_AREA, request, FunctionId::of_words([source.name]), source, version)
    }

    fn link_as(
        mut self,
        name: &str,
        request: &Request,
        module: FunctionId,
        source: SourceId,
        version: Option<SourceLayout>,
    ) -> Result<()> {
        let (functions, branches) = (std::mem::take(&mut self.functions), std::mem::take(&mut self.branches));
        let sketches = std::mem::take(&mut self.sketches);
        let mut layout =
            Layout { project: request.project, module, functions, source, branches, sketches, version }
                .encode();
        let layout_bytes = layout.len();
        layout.resize(layout_bytes.next_multiple_of(runtime::LAYOUT_BLOCK_BYTES), 0);
        let layout_sum =
            layout.as_chunks().0.iter().copied().map(u64::from_le_bytes).fold(0, u64::wrapping_add);
        let (context, layout_at) = (self.writer.context, self.allocator.bytes());
        let area_bytes = (layout_at + layout.len() as u64).next_multiple_of(self.machine()?.page_bytes);
        // First, so that whatever fails later, the probes have somewhere to count.
        let area = self.global(context.i8_type().array_type(area_bytes as u32).const_zero().into());
        area.set_name(name);
        area.set_alignment(self.machine()?.page_bytes as u32);
        if let Some(stand_in) = self.area.take() {
            stand_in.as_pointer_value().replace_all_uses_with(area.as_pointer_value());
            // SAFETY: nothing uses it any more.
            unsafe { stand_in.delete() };
        }
        fault::in_module()?;

        // A frozen build holds no path, and counts in the store of whoever runs it.
        let store = request
            .store
            .as_ref()
            .filter(|_| request.feedback.is_none())
            .map_or(&[][..], |store| store.as_bytes());
        let (address, word) =
            (context.ptr_type(Default::default()), |value: u64| Value::from(self.writer.word(value)));
        let text = |bytes: &[u8]| Value::from(self.text(bytes));
        let fields = [
            address.const_null().into(),
            area.as_pointer_value().into(),
            word(area_bytes),
            word(layout_at),
            word(layout_bytes as u64),
            text(&layout),
            word(layout_sum),
            text(store),
        ];
        self.add_constructors(self.global(context.const_struct(&fields, false).into()).as_pointer_value())
    }

    /// `own` is a `struct module`.
    fn add_constructors(&self, own: Pointer) -> Result<()> {
        let (context, builder, module) = (self.writer.context, &self.writer.builder, &self.host.module);
        let address = context.ptr_type(Default::default());
        let list = module.get_global(runtime::MODULES).unwrap_or_else(|| {
            let list = module.add_global(address, None, runtime::MODULES);
            list.set_initializer(&address.const_null());
            list.set_linkage(Linkage::WeakAny);
            list.set_visibility(GlobalVisibility::Hidden);
            list
        });
        let environment = module.get_global("__environ").unwrap_or_else(|| {
            let declared = module.add_global(address, None, "__environ");
            declared.set_linkage(Linkage::ExternalWeak);
            declared
        });
        let word = context.i64_type();
        let getauxval = module.get_function("getauxval").unwrap_or_else(|| {
            module.add_function("getauxval", word.fn_type(&[word.into()], false), Some(Linkage::ExternalWeak))
        });
        let [list, environment, getauxval] =
            [list, environment, getauxval.as_global_value()].map(|global| global.as_pointer_value());
        let attach = self.routine(Routine::Attach)?;

        self.begin_constructor(c"paa.join", JOINING)?;
        builder.build_store(own, builder.build_load(address, list, "")?)?;
        builder.build_store(list, own)?;
        builder.build_return(None)?;
        self.begin_constructor(c"paa.attach", ATTACHING)?;
        let signature = context.void_type().fn_type(&[address.into(); 3], false);
        builder.build_indirect_call(
            signature,
            attach,
            &[list.into(), environment.into(), getauxval.into()],
            "",
        )?;
        builder.build_return(None)?;
        Ok(())
    }

    fn begin_constructor(&self, name: &CStr, priority: i32) -> Result<()> {
        let module = self.host.module.as_mut_ptr();
        // SAFETY: a live module, and a C string.
        let constructor =
            unsafe { Function::new(shim::paa_add_constructor(module, name.as_ptr(), priority)) };
        let constructor = constructor.context("the constructor is no function")?;
        self.writer.builder.position_at_end(self.writer.context.append_basic_block(constructor, ""));
        self.writer.builder.unset_current_debug_location();
        Ok(())
    }
}
