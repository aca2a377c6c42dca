//! The functions of the C++ shim. Their comments are in `shim/`.

use inkwell::llvm_sys::prelude::{
    LLVMBasicBlockRef as Block, LLVMBuilderRef as Builder, LLVMMetadataRef as Location,
    LLVMModuleRef as Module, LLVMValueRef as Value,
};
use std::ffi::{c_char, c_int, c_void};

pub type HostRef = *mut c_void;

#[repr(u32)]
#[expect(dead_code, reason = "the shim constructs these")]
pub enum CallKind {
    Pure,
    Fill,
    Copy,
    Lifetime,
    Unbounded,
    Unknown,
    Volatile,
    Unusual,
}

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Traits(u32);

impl Traits {
    /// It has no body to emit, or one that must stay as it is.
    pub fn untouchable(self) -> bool {
        self.0 & 1 != 0
    }

    pub fn keep_small(self) -> bool {
        self.0 & 2 != 0
    }

    pub fn no_probes(self) -> bool {
        self.0 & 4 != 0
    }

    /// It uses `setjmp`, computed or assembly `goto`, or a guaranteed tail call.
    pub fn unusual_control(self) -> bool {
        self.0 & 8 != 0
    }

    pub fn may_be_inlined_at_link_time(self) -> bool {
        self.0 & 16 != 0
    }
}

/// A function as LLVM's instrumentation counts it.
#[repr(C)]
pub struct Counted {
    pub name: u64,
    pub shape: u64,
    pub counters: u64,
    pub sites: [u64; 2],
}

#[repr(C)]
pub struct Record {
    pub function: Counted,
    pub words: *const u64,
}

#[repr(C)]
pub struct Carrier {
    pub context: *mut c_void,
    pub carry: unsafe extern "C" fn(*mut c_void, Value, bool),
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Levels {
    pub mean: u64,
    pub least_hot: u64,
}

#[repr(C)]
pub struct CloneShape {
    pub vector_bits: u32,
    pub long_loops: *const c_int,
    pub long_loop_count: usize,
}

pub type Allocate = unsafe extern "C" fn(*mut c_void, &Counted) -> Value;
pub type EdgeVisitor = unsafe extern "C" fn(*mut c_void, Block, Block, u64);
pub type LoopVisitor = unsafe extern "C" fn(*mut c_void, *const Block, usize, bool, u32, Location);
pub type CountVisitor = unsafe extern "C" fn(*mut c_void, u64, Value, Value, Value);
pub type NestVisitor = unsafe extern "C" fn(*mut c_void, Block, *const c_int, usize, u32);
pub type ScratchWork = unsafe extern "C" fn(*mut c_void, Value);
pub type CostVisitor = unsafe extern "C" fn(*mut c_void, c_int, f32, f32, f32);

unsafe extern "C" {
    pub fn paa_error(module: Module, text: *const c_char);
    pub fn paa_demangle(symbol: *const u8, length: usize, text: *mut u8, capacity: usize) -> usize;
    pub fn paa_verify(function: Value, complaint: *mut u8, capacity: usize) -> bool;
    pub fn paa_invalidate(host: HostRef, function: Value);
    pub fn paa_clean_up(host: HostRef, function: Value, thorough: bool);
    pub fn paa_remark(block: Block, location: Location, missed: bool, text: *const c_char);
    pub fn paa_wants_analysis(function: Value) -> bool;
    pub fn paa_analysis_remark(block: Block, location: Location, text: *const c_char);

    pub fn paa_function_traits(function: Value) -> Traits;
    pub fn paa_rounding_may_vary(host: HostRef, function: Value) -> bool;
    pub fn paa_depends_on_loop_shapes(host: HostRef, function: Value, may_fold_at_link_time: bool) -> bool;
    pub fn paa_each_loop(host: HostRef, function: Value, context: *mut c_void, visit: LoopVisitor);
    pub fn paa_call_kind(host: HostRef, call: Value) -> CallKind;
    pub fn paa_unlikely_successor(block: Block) -> Block;
    pub fn paa_counts_a_branch(instruction: Value) -> bool;
    pub fn paa_each_edge_count(
        host: HostRef,
        function: Value,
        context: *mut c_void,
        visit: EdgeVisitor,
    ) -> bool;
    pub fn paa_each_iteration_limit(
        host: HostRef,
        function: Value,
        context: *mut c_void,
        visit: unsafe extern "C" fn(*mut c_void, Block, u64, u64),
    );
    pub fn paa_is_disjoint_or(value: Value) -> bool;
    pub fn paa_static_alloca_bytes(alloca: Value) -> u64;
    pub fn paa_split_address(
        module: Module,
        value: Value,
        offset: &mut i64,
        inbounds: &mut bool,
        indices: *mut Value,
        scales: *mut i64,
        capacity: c_int,
    ) -> c_int;
    pub fn paa_readable_bytes(module: Module, pointer: Value) -> u64;
    pub fn paa_may_touch(host: HostRef, instruction: Value, access: Value, trust_types: bool) -> u32;
    pub fn paa_may_feed(host: HostRef, store: Value, load: Value) -> bool;
    pub fn paa_conventional_answer(host: HostRef, a: Value, a_bytes: u64, b: Value, b_bytes: u64) -> u32;
    pub fn paa_memory_dependences(
        host: HostRef,
        instruction: Value,
        found: *mut Value,
        capacity: usize,
    ) -> usize;
    pub fn paa_forget_function(host: HostRef);

    pub fn paa_join_latches(header: Block, latches: *const Block, count: usize) -> Block;
    pub fn paa_split_edges(target: Block, sources: *const Block, count: usize) -> Block;
    pub fn paa_split_block(first: Value) -> Block;
    pub fn paa_move_before(instruction: Value, point: Value);
    pub fn paa_align_loop(latch: Value, bytes: u32);
    pub fn paa_drop_unroll_pragma(latch: Value);
    pub fn paa_point_after(definition: Value) -> Value;
    pub fn paa_clone_region(region: *const Block, size: usize, values: *mut Value, count: usize);
    pub fn paa_mark_independent(body: Block);
    pub fn paa_clone_side_entered(region: *mut Block, size: usize);
    pub fn paa_mirror_header(jump: Value) -> Block;
    pub fn paa_redirect(latch: Block, header: Block, target: Block);
    pub fn paa_count_run(latch: Block, header: Block, original: Block, iterations: Value);
    pub fn paa_first_value(builder: Builder, value: Value, preheader: Block) -> Value;
    pub fn paa_back_up(function: Value) -> Value;
    pub fn paa_finish_backup(function: Value, backup: Value, restore: bool);
    pub fn paa_allow_probes(function: Value);
    pub fn paa_add_routine(module: Module, name: *const c_char, code: *const u8, size: usize) -> Value;
    pub fn paa_strip_locations(module: Module) -> bool;
    pub fn paa_add_constructor(module: Module, name: *const c_char, priority: c_int) -> Value;

    pub fn paa_may_be_skipped(host: HostRef, load: Value) -> bool;
    pub fn paa_has_stranded_read(host: HostRef, function: Value) -> bool;
    pub fn paa_note_early_reads(host: HostRef, function: Value, spares_vector_loops: bool);
    pub fn paa_restore_early_reads(function: Value);

    pub fn paa_add_barrier(point: Value) -> Value;
    pub fn paa_withdraw_facts(region: *const Block, size: usize, has_branches: bool);

    pub fn paa_each_call(
        host: HostRef,
        module: Module,
        context: *mut c_void,
        visit: unsafe extern "C" fn(*mut c_void, Value, Value),
    );
    pub fn paa_outline(blocks: *const Block, count: usize) -> Value;
    pub fn paa_lift_frame_limit(function: Value);

    pub fn paa_is_for_baseline(function: Value) -> bool;
    pub fn paa_can_clone_whole(host: HostRef, function: Value) -> bool;
    pub fn paa_each_clonable_nest(host: HostRef, function: Value, context: *mut c_void, visit: NestVisitor);
    pub fn paa_has_slow_scalars(function: Value) -> bool;
    pub fn paa_is_hot_by_branch_counts(host: HostRef, function: Value) -> bool;
    pub fn paa_function_size(function: Value) -> u32;
    pub fn paa_price_clone(
        host: HostRef,
        function: Value,
        header: Block,
        shape: Option<&CloneShape>,
        context: *mut c_void,
        visit: CostVisitor,
    );
    pub fn paa_clone_for_processor(
        host: HostRef,
        function: Value,
        header: Block,
        shape: &CloneShape,
    ) -> Value;
    pub fn paa_treat_as_clone(host: HostRef, scratch: Value);
    pub fn paa_call_clone_directly(function: Value, clone: Value);

    pub fn paa_assembly_needs_own_object(module: Module) -> bool;
    pub fn paa_split_multiply_adds(module: Module);

    pub fn paa_tag_loops(function: Value, excluded: bool);
    pub fn paa_loop_tag(latch: Value) -> u64;
    pub fn paa_mark_for_counting(branch: Value, counter: u64, may_change_body: bool);
    pub fn paa_count_loops(host: HostRef, function: Value, context: *mut c_void, add: CountVisitor);
    pub fn paa_first_point(block: Block) -> Value;
    pub fn paa_keep_unprotected(function: Value);

    pub fn paa_branch_name(function: Value) -> u64;
    pub fn paa_link_name(function: Value) -> u64;
    pub fn paa_hash_body(function: Value) -> u64;
    pub fn paa_profile_branches(
        host: HostRef,
        module: Module,
        counts: bool,
        records: *const Record,
        count: usize,
        levels: Levels,
        carrier: Carrier,
    );
    pub fn paa_lower_counters(
        host: HostRef,
        function: Value,
        routines: *const Value,
        site_words: u64,
        context: *mut c_void,
        allocate: Allocate,
    );
    pub fn paa_finish_counters(host: HostRef, module: Module);

    pub fn paa_with_scratch_copy(host: HostRef, function: Value, context: *mut c_void, work: ScratchWork);
    pub fn paa_mark_for_trial(latches: *const Value, count: usize, mark: c_int);
    pub fn paa_mark_run_for_trial(barrier: Value, mark: c_int);
    pub fn paa_make_unlikely(block: Block, rare: *const Block, count: usize);
    pub fn paa_measure_loops(
        host: HostRef,
        function: Value,
        pack_lanes: bool,
        context: *mut c_void,
        visit: CostVisitor,
    );
}
