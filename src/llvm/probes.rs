//! Inserts the calls that record what happens at run time.
//!
//! A sampled probe counts down in memory and calls the runtime when it passes zero. Threads have
//! distant stacks, so the stack's address picks one of several copies of the counter, each in its
//! own cache lines. That avoids contention without thread-local storage, which can allocate, can
//! make `dlopen` fail, and limits how an object may be linked.

use super::emit::{Entrance, Evaluator, Int, Value, Writer};
use super::host::{Block, Host, Instruction, point_after};
use super::shim;
use super::snapshot::Snapshot;
use super::version::cell_types;
use super::watch::Watch;
use crate::analysis::{Site, Speculation, Survey};
use crate::graph::TrackedPointer;
use crate::ir::{FunctionId, Op};
use crate::profile::SlotKey;
use crate::runtime;
use anyhow::{Context as _, Result, ensure};
use inkwell::IntPredicate;
use inkwell::module::Linkage;
use inkwell::types::BasicTypeEnum;
use inkwell::values::{AsValueRef, BasicValue, FunctionValue, GlobalValue, PointerValue};

/// Stacks at least this many bits apart use different counters.
const STACK_SHIFT: u64 = 21;
const STRIPES: u64 = 64;
const STRIPE_BYTES: u64 = 128;
const COUNTDOWN_BYTES: u64 = 8;
const RARELY: [u64; 2] = [1, 1 << 20];
/// LLVM's number for `preserve_all`.
const PRESERVE_ALL: u32 = 15;

pub struct Probes<'h> {
    host: &'h Host,
    writer: Writer,
    sampled: bool,
    /// The array that countdowns are being taken from, and how much of each stripe is taken.
    countdowns: Option<(PointerValue<'static>, u64)>,
    pub used: bool,
}

impl<'h> Probes<'h> {
    pub fn new(host: &'h Host, sampled: bool) -> Self {
        Probes { host, writer: Writer::new(host), sampled, countdowns: None, used: false }
    }

    /// Records, at the site's entry, how its guard would fare and how long it will run.
    pub fn record_site(
        &mut self,
        snapshot: &Snapshot,
        site: &Site,
        key: SlotKey,
        entrance: Entrance,
        watch: Watch,
    ) -> Result<()> {
        let resume = self.writer.open_before(entrance.jump)?;
        let countdown = self.when_sampled(resume)?;
        let mut evaluator = Evaluator::new(&self.writer, snapshot, &site.terms, resume);
        let known_on_entry = site.trip_count.as_ref().filter(|count| count.readable);
        let mut trips = self.writer.word(0);
        if let Some(count) = known_on_entry {
            for &cell in &count.loads {
                evaluator.load_cell(cell, evaluator.llvm_type(cell)?)?;
            }
            trips = evaluator.int(count.iterations)?;
        }
        let mut outcome = self.writer.context.i32_type().const_zero();
        if let Ok(speculation) = &site.speculation {
            (outcome, trips) = self.outcome(&mut evaluator, snapshot, site, speculation, trips)?;
        }
        if watch == Watch::Failures {
            outcome = outcome.get_type().const_int(runtime::FAILURES_ONLY, false);
        }
        self.call(
            runtime::RECORD_SITE,
            &[countdown.into(), self.writer.word(key.0).into(), outcome.into(), trips.into()],
        )?;
        self.writer.builder.build_unconditional_branch(resume)?;
        self.finish_function(snapshot);
        Ok(())
    }

    /// Evaluates the guard, and packs its result as the runtime expects.
    fn outcome(
        &self,
        evaluator: &mut Evaluator,
        snapshot: &Snapshot,
        site: &Site,
        speculation: &Speculation,
        early_trips: Int,
    ) -> Result<(Int, Int)> {
        let (builder, packed) = (&self.writer.builder, self.writer.context.i32_type());
        let (failed_early, joined) = (self.writer.new_block()?, self.writer.new_block()?);
        let tested =
            evaluator.guard(&speculation.guard, &cell_types(snapshot, speculation), failed_early, [1, 1])?;
        // Where a range could not be worked out, its pair says nothing.
        let mut outcome = self.bits(tested.needs, (tested.misses.len() as u64) << runtime::PAIRS_SHIFT, 0)?;
        outcome = builder.build_or(outcome, self.bits(tested.passed, runtime::PASSED, 0)?, "")?;
        for (pair, &misses) in tested.misses.iter().enumerate() {
            outcome = builder.build_or(outcome, self.bits(misses, 0, 1 << pair)?, "")?;
        }
        let countable = site
            .trip_count
            .as_ref()
            .filter(|count| count.loads.iter().all(|cell| evaluator.loaded.contains_key(cell)));
        let trips = countable.map_or(Ok(early_trips), |count| evaluator.int(count.iterations))?;
        let tested_in = self.writer.current_block()?;
        builder.build_unconditional_branch(joined)?;
        builder.position_at_end(failed_early);
        builder.build_unconditional_branch(joined)?;
        builder.position_at_end(joined);
        let join = |late: Int, early: Int| -> Result<Int> {
            let phi = builder.build_phi(late.get_type(), "")?;
            phi.add_incoming(&[(&late, tested_in), (&early, failed_early)]);
            Ok(phi.as_basic_value().into_int_value())
        };
        Ok((join(outcome, packed.const_zero())?, join(trips, early_trips)?))
    }

    /// Records, at a loop's entry, which of its surveyed pairs overlap.
    pub fn record_survey(
        &mut self,
        snapshot: &Snapshot,
        survey: &Survey,
        key: SlotKey,
        entrance: Entrance,
    ) -> Result<()> {
        let resume = self.writer.open_before(entrance.jump)?;
        let countdown = self.when_sampled(resume)?;
        let mut evaluator = Evaluator::new(&self.writer, snapshot, &survey.terms, resume);
        for &cell in &survey.loads {
            evaluator.load_cell(cell, evaluator.llvm_type(cell)?)?;
        }
        let builder = &self.writer.builder;
        let [mut measured, mut overlapped] = [self.writer.context.i32_type().const_zero(); 2];
        for (index, (pair, valid)) in survey.pairs.iter().enumerate() {
            measured = builder.build_or(measured, self.bits(evaluator.int(*valid)?, 1 << index, 0)?, "")?;
            overlapped =
                builder.build_or(overlapped, self.bits(evaluator.int(pair.misses)?, 0, 1 << index)?, "")?;
        }
        self.call(
            runtime::RECORD_SURVEY,
            &[countdown.into(), self.writer.word(key.0).into(), measured.into(), overlapped.into()],
        )?;
        builder.build_unconditional_branch(resume)?;
        self.finish_function(snapshot);
        Ok(())
    }

    fn bits(&self, condition: Int, yes: u64, no: u64) -> Result<Int> {
        let [yes, no] = [yes, no].map(|bits| self.writer.context.i32_type().const_int(bits, false));
        Ok(self.writer.builder.build_select(condition, yes, no, "")?.into_int_value())
    }

    /// Records each definition of the pointers, in sampled activations.
    pub fn record_pointers(
        &mut self,
        snapshot: &Snapshot,
        function: FunctionId,
        pointers: &[TrackedPointer],
    ) -> Result<()> {
        let word = self.writer.context.i64_type();
        let words: Vec<Int> = [SlotKey::of_pointers(function).0, pointers.len() as u64]
            .into_iter()
            .chain(pointers.iter().map(|pointer| pointer.bytes))
            .map(|value| self.writer.word(value))
            .collect();
        let description = self.global(word.const_array(&words).into());
        description.set_constant(true);
        let mut points: Vec<(usize, Instruction)> = pointers
            .iter()
            .map(|pointer| point_after(snapshot.instruction(pointer.value)))
            .enumerate()
            .collect();
        points.sort_by_key(|&(index, _)| pointers[index].value);
        let first = snapshot
            .function
            .instructions()
            .find(|&id| !matches!(snapshot.function.values[id].op, Op::Alloca { .. }))
            .context("the function is empty")?;
        let activation = self.writer.variable(
            snapshot,
            word.array_type(runtime::ACTIVATION_HEADER_WORDS + pointers.len() as u32).into(),
        )?;

        let resume = self.writer.open_before(snapshot.instruction(first))?;
        self.writer.builder.build_store(activation, self.writer.word(0))?;
        let countdown = self.when_sampled(resume)?;
        self.call(
            runtime::BEGIN_ACTIVATION,
            &[countdown.into(), activation.into(), description.as_pointer_value().into()],
        )?;
        let builder = &self.writer.builder;
        builder.build_unconditional_branch(resume)?;
        for (index, point) in points {
            builder.position_before(&point);
            let resume = self.sampled.then(|| self.writer.open_before(point)).transpose()?;
            if let Some(resume) = resume {
                let events_left = builder.build_load(word, activation, "")?.into_int_value();
                self.rarely(
                    builder.build_int_compare(IntPredicate::NE, events_left, self.writer.word(0), "")?,
                    resume,
                )?;
            }
            self.call(
                runtime::RECORD_POINTER,
                &[
                    activation.into(),
                    self.writer.word(index as u64).into(),
                    snapshot.value(pointers[index].value),
                ],
            )?;
            resume.map(|resume| builder.build_unconditional_branch(resume)).transpose()?;
        }
        self.finish_function(snapshot);
        Ok(())
    }

    /// Goes on writing in code that runs only when a sample is due, and returns the countdown.
    fn when_sampled(&mut self, otherwise: Block) -> Result<PointerValue<'static>> {
        let (context, pointer) = (self.writer.context, self.writer.context.ptr_type(Default::default()));
        if !self.sampled {
            return Ok(pointer.const_null());
        }
        let (array, taken) =
            self.countdowns.filter(|&(_, taken)| taken < STRIPE_BYTES).unwrap_or_else(|| {
                let array = self.global(
                    context.i8_type().array_type((STRIPES * STRIPE_BYTES) as u32).const_zero().into(),
                );
                array.set_alignment(64);
                (array.as_pointer_value(), 0)
            });
        self.countdowns = Some((array, taken + COUNTDOWN_BYTES));
        let (writer, builder) = (&self.writer, &self.writer.builder);
        // LLVM's own ways to name the stack would give even a leaf function a frame.
        let signature = context.i64_type().fn_type(&[], false);
        let read_stack = context.create_inline_asm(
            signature,
            "movq %rsp, $0".into(),
            "=r".into(),
            false,
            false,
            None,
            false,
        );
        let stack = builder.build_indirect_call(signature, read_stack, &[], "")?;
        writer.promise(stack, &["memory", "nounwind", "willreturn"]);
        let stack = stack.try_as_basic_value().unwrap_basic().into_int_value();
        let stripe = builder.build_right_shift(
            stack,
            writer.word(STACK_SHIFT - u64::from(STRIPE_BYTES.ilog2())),
            false,
            "",
        )?;
        let stripe = builder.build_and(stripe, writer.word((STRIPES - 1) * STRIPE_BYTES), "")?;
        let countdown = writer.offset(writer.offset(array, writer.word(taken))?, stripe)?;

        let counter = context.i32_type();
        let before = builder.build_load(counter, countdown, "")?;
        let after = builder.build_int_sub(before.into_int_value(), counter.const_int(1, false), "")?;
        // Threads may share a stripe. Volatile keeps that race harmless, and is still one instruction.
        for access in [
            before.as_instruction_value().context("a load is an instruction")?,
            builder.build_store(countdown, after)?,
        ] {
            access.set_volatile(true)?;
        }
        self.rarely(
            builder.build_int_compare(IntPredicate::SLT, after, counter.const_zero(), "")?,
            otherwise,
        )?;
        Ok(countdown)
    }

    fn rarely(&self, condition: Int, otherwise: Block) -> Result<()> {
        let rare = self.writer.new_block()?;
        self.writer.branch(condition, [rare, otherwise], RARELY)?;
        self.writer.builder.position_at_end(rare);
        Ok(())
    }

    fn global(&self, contents: Value) -> GlobalValue<'static> {
        let global = self.host.module.add_global(contents.get_type(), None, "paa.data");
        global.set_initializer(&contents);
        global.set_linkage(Linkage::Private);
        global
    }

    fn declare(&self, name: &str, parameters: &[BasicTypeEnum<'static>]) -> FunctionValue<'static> {
        self.host.module.get_function(name).unwrap_or_else(|| {
            let parameters: Vec<_> = parameters.iter().map(|&ty| ty.into()).collect();
            let function = self.host.module.add_function(
                name,
                self.writer.context.void_type().fn_type(&parameters, false),
                None,
            );
            if ![runtime::ATTACH, runtime::DETACH].contains(&name) {
                function.set_call_conventions(PRESERVE_ALL);
            }
            function
        })
    }

    fn call(&self, name: &str, arguments: &[Value]) -> Result<()> {
        let callee = self.declare(name, &arguments.iter().map(Value::get_type).collect::<Vec<_>>());
        let call = self.writer.builder.build_call(
            callee,
            &arguments.iter().map(|&argument| argument.into()).collect::<Vec<_>>(),
            "",
        )?;
        call.set_call_convention(callee.get_call_conventions());
        Ok(())
    }

    fn finish_function(&mut self, snapshot: &Snapshot) {
        self.used = true;
        // SAFETY: a live function.
        unsafe { shim::paa_allow_probes(snapshot.handle.as_value_ref()) }
    }

    /// Adds the runtime, and the constructor that maps the table in `store`.
    pub fn link_runtime(&self, store: &[u8], module: FunctionId) -> Result<()> {
        let (context, builder) = (self.writer.context, &self.writer.builder);
        let constructor = self.host.module.add_function(
            "paa.attach",
            context.void_type().fn_type(&[], false),
            Some(Linkage::Internal),
        );
        builder.position_at_end(context.append_basic_block(constructor, ""));
        builder.unset_current_debug_location();
        let store = self.global(context.const_string(store, true).into());
        store.set_constant(true);
        self.call(
            runtime::ATTACH,
            &[store.as_pointer_value().into(), self.writer.word(SlotKey::of_module(module).0).into()],
        )?;
        builder.build_return(None)?;
        let (module, destructor) = (self.host.module.as_mut_ptr(), self.declare(runtime::DETACH, &[]));
        // SAFETY: live handles. The destructor's is not used again, since linking replaces declarations.
        unsafe {
            shim::paa_run_around_program(module, constructor.as_value_ref(), destructor.as_value_ref());
            ensure!(
                shim::paa_link_runtime(
                    module,
                    constructor.as_value_ref(),
                    runtime::BITCODE.as_ptr(),
                    runtime::BITCODE.len()
                ),
                "the runtime could not be linked"
            );
        }
        Ok(())
    }
}
