//! Scopes, memory semantics, barriers and atomic instructions.

use crate::prelude::*;
use spirula_grammar::MemorySemantics as M;
use {Capability as C, StorageClass as S};

const FAMILY: RuleFamily = RuleFamily::Synchronization;

const ORDERS: M = M(M::Acquire.0 | M::Release.0 | M::AcquireRelease.0 | M::SequentiallyConsistent.0);
const ACQUIRES: M = M(M::Acquire.0 | M::AcquireRelease.0);
const RELEASES: M = M(M::Release.0 | M::AcquireRelease.0);
const VULKAN_STORAGE: M = M(M::UniformMemory.0 | M::WorkgroupMemory.0 | M::ImageMemory.0 | M::OutputMemory.0);

fn is_split_barrier(op: Op) -> bool {
    matches!(op, Op::ControlBarrierArriveEXT | Op::ControlBarrierWaitEXT)
}

impl Validator<'_> {
    /// The value of a scope or of memory semantics, unless it is decided later.
    fn control_word(&self, id: u32, what: &str) -> Check<Option<u32>> {
        ensure!(self.type_of(id).is(I32), "the {what} {} must be a 32-bit integer", IdOperand(id));
        let value = self.int(id).map(|value| value as u32);
        let specializable = self.has_any(&[C::CooperativeMatrixNV, C::CooperativeMatrixKHR]) && self.is_constant(id);
        ensure!(
            value.is_some() || !self.shader || specializable,
            "in a shader, the {what} {} must be an OpConstant",
            IdOperand(id)
        );
        Ok(value)
    }

    pub fn scope(&self, id: u32) -> Check<Option<Scope>> {
        let scope = self.control_word(id, "scope")?.map(Scope);
        ensure!(scope.is_none_or(|scope| scope.info().is_some()), "the value of {} is not a scope", IdOperand(id));
        Ok(scope)
    }

    pub fn execution_scope(&self, i: &Inst, id: u32) -> Check {
        let Some(scope) = self.scope(id)? else { return Ok(()) };
        let non_uniform = !matches!(i.op, Op::ControlBarrier | Op::DecorateId) && !is_split_barrier(i.op);
        if self.vulkan {
            let subgroups = self.options.env.api_version() >= (1, 1) && non_uniform;
            ensure!(
                !subgroups || scope == Scope::Subgroup,
                vuid = "StandaloneSpirv-None-04642",
                "a group operation's scope must be Subgroup"
            );
            if scope != Scope::Subgroup {
                let vuid = if is_split_barrier(i.op) {
                    "StandaloneSpirv-OpControlBarrierArriveEXT-13553"
                } else {
                    "StandaloneSpirv-None-04636"
                };
                ensure!(scope == Scope::Workgroup, vuid = "{vuid}", "an execution scope must be Workgroup or Subgroup");
                let vuid = if i.op == Op::ControlBarrier {
                    "StandaloneSpirv-OpControlBarrier-04682"
                } else {
                    "StandaloneSpirv-None-04637"
                };
                self.only_in(
                    i,
                    stage::WORKGROUPS | stage::TESS_CONTROL,
                    Subject::with_vuid(vuid, "the execution scope Workgroup"),
                );
            }
        }
        let group = scope == Scope::Subgroup || (scope == Scope::Workgroup && i.op == Op::GroupNonUniformRotateKHR);
        ensure!(group || !non_uniform, "a group operation's scope must be Subgroup");
        Ok(())
    }

    pub fn memory_scope(&self, i: &Inst, id: u32) -> Check {
        let Some(scope) = self.scope(id)? else { return Ok(()) };
        match scope {
            Scope::QueueFamily => self.needs(C::VulkanMemoryModel, "the scope QueueFamily")?,
            Scope::Device if self.has(C::VulkanMemoryModel) => {
                self.needs(C::VulkanMemoryModelDeviceScope, "under the Vulkan memory model, the scope Device")?;
            }
            _ if !self.vulkan => {}
            Scope::CrossDevice => fail!(vuid = "StandaloneSpirv-None-04638", "a memory scope cannot be CrossDevice"),
            Scope::Subgroup => ensure!(
                self.options.env.api_version() > (1, 0)
                    || self.has_any(&[C::SubgroupBallotKHR, C::SubgroupVoteKHR, C::GroupNonUniform]),
                vuid = "StandaloneSpirv-SubgroupVoteKHR-07951",
                "the memory scope Subgroup needs a subgroup capability"
            ),
            Scope::ShaderCallKHR => self.only_in(
                i,
                stage::RAY,
                Subject::with_vuid("StandaloneSpirv-None-04640", "the memory scope ShaderCallKHR"),
            ),
            Scope::Workgroup => {
                self.only_in(
                    i,
                    stage::WORKGROUPS | stage::TESS_CONTROL,
                    Subject::with_vuid("StandaloneSpirv-None-07321", "the memory scope Workgroup"),
                );
                if self.memory_model == MemoryModel::GLSL450 {
                    let what = Subject::with_vuid(
                        "StandaloneSpirv-ExecutionModel-07320",
                        "under GLSL450, the memory scope Workgroup",
                    );
                    self.forbid(i.id, stage::TESS_CONTROL, what);
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Checks the memory scope at operand `n`, and the semantics after it.
    fn scope_and_semantics(&self, i: &Inst, n: usize) -> Check<Option<M>> {
        self.memory_scope(i, i.arg(n))?;
        self.semantics(i, i.arg(n + 1), i.arg(n))
    }

    fn vulkan_semantics(&self) -> bool {
        self.vulkan || self.memory_model == MemoryModel::Vulkan
    }

    fn semantics(&self, i: &Inst, id: u32, scope: u32) -> Check<Option<M>> {
        let Some(m) = self.control_word(id, "memory semantics")?.map(M) else { return Ok(None) };
        if m.contains(M::UniformMemory) {
            self.needs(C::Shader, "UniformMemory")?;
        }
        if m.intersects(M::OutputMemory | M::MakeAvailable | M::MakeVisible | M::Volatile) {
            self.needs(C::VulkanMemoryModel, "OutputMemory, MakeAvailable, MakeVisible or Volatile")?;
        }
        let (order, storage) = (m & ORDERS, m.intersects(VULKAN_STORAGE));
        ensure!(
            order.0.count_ones() <= 1,
            vuid = "StandaloneSpirv-MemorySemantics-10865",
            "memory semantics can have only one order, not {order}"
        );
        let sequential = order == M::SequentiallyConsistent;
        ensure!(
            !sequential || !self.vulkan_semantics(),
            vuid = "StandaloneSpirv-MemorySemantics-10866",
            "Vulkan has no SequentiallyConsistent order"
        );
        ensure!(
            !(i.op == Op::AtomicLoad && m.intersects(RELEASES)),
            vuid = "StandaloneSpirv-MemorySemantics-10868",
            "a load cannot release"
        );
        ensure!(
            !(matches!(i.op, Op::AtomicStore | Op::AtomicFlagClear) && m.intersects(ACQUIRES)),
            vuid = "StandaloneSpirv-MemorySemantics-10867",
            "a store cannot acquire"
        );
        ensure!(
            !m.contains(M::MakeAvailable) || m.intersects(RELEASES),
            vuid = "StandaloneSpirv-MemorySemantics-10872",
            "MakeAvailable needs Release or AcquireRelease"
        );
        ensure!(
            !m.contains(M::MakeVisible) || m.intersects(ACQUIRES),
            vuid = "StandaloneSpirv-MemorySemantics-10873",
            "MakeVisible needs Acquire or AcquireRelease"
        );
        let barrier = matches!(i.op, Op::ControlBarrier | Op::MemoryBarrier | Op::MemoryNamedBarrier);
        let vuid =
            if barrier { "StandaloneSpirv-MemorySemantics-10874" } else { "StandaloneSpirv-MemorySemantics-13551" };
        ensure!(
            !((barrier || is_split_barrier(i.op)) && m.contains(M::Volatile)),
            vuid = "{vuid}",
            "only an atomic instruction can be Volatile"
        );
        if self.vulkan_semantics() {
            ensure!(
                order.0 != 0 || i.op != Op::MemoryBarrier,
                vuid = "StandaloneSpirv-MemorySemantics-10869",
                "a memory barrier needs an order"
            );
            ensure!(
                order.0 == 0 || storage,
                vuid = "StandaloneSpirv-MemorySemantics-10870",
                "the order {order} needs a storage class to apply to"
            );
            ensure!(
                order.0 != 0 || !storage,
                vuid = "StandaloneSpirv-MemorySemantics-10871",
                "relaxed semantics cannot name a storage class"
            );
            let invocation = self.int(scope) == Some(Scope::Invocation.0.into());
            ensure!(
                order.0 == 0 || !invocation,
                vuid = "StandaloneSpirv-None-04641",
                "the memory scope Invocation takes relaxed semantics"
            );
        }
        Ok(Some(m))
    }

    pub fn barrier(&self, i: &Inst) -> Check {
        match i.op {
            Op::ControlBarrier => {
                if !self.since(3) {
                    let stages = stage::WORKGROUPS | stage::TESS_CONTROL | stage::KERNEL;
                    self.only_in(i, stages, "before SPIR-V 1.3, OpControlBarrier");
                }
                self.execution_scope(i, i.arg(0))?;
            }
            op if is_split_barrier(op) => {
                if self.vulkan {
                    let subject = Subject::with_vuid("StandaloneSpirv-SplitBarrierEXT-13552", "a split barrier");
                    self.only_in(i, stage::COMPUTE | stage::KERNEL, subject);
                }
                self.execution_scope(i, i.arg(0))?;
            }
            Op::MemoryNamedBarrier => drop(self.expect_type_opcode(i, 0, Op::TypeNamedBarrier)?),
            Op::NamedBarrierInitialize => {
                self.expect_type_opcode(i, RESULT, Op::TypeNamedBarrier)?;
                return self.expect_operand_type(i, 0, I32).map(drop);
            }
            _ => {}
        }
        self.scope_and_semantics(i, usize::from(i.op != Op::MemoryBarrier)).map(drop)
    }

    pub fn atomic(&self, i: &Inst) -> Check {
        let pointer = self.expect_operand_type(i, 0, POINTER)?;
        let flag = matches!(i.op, Op::AtomicFlagTestAndSet | Op::AtomicFlagClear);
        let data = match i.op {
            _ if !pointer.is_untyped_pointer() => self.ty(pointer.inner),
            _ if flag => fail!(category = Id, "an atomic flag needs a typed pointer"),
            Op::AtomicStore => self.at(i, 3),
            _ => self.ty(i.ty),
        };
        let floats = matches!(i.op, Op::AtomicFAddEXT | Op::AtomicFMinEXT | Op::AtomicFMaxEXT);
        let pattern = match i.op {
            _ if flag => I32,
            _ if floats => FLOAT,
            Op::AtomicLoad | Op::AtomicStore | Op::AtomicExchange => NUMBER,
            _ => INT,
        };
        let halves = data.is(FLOAT.bits(16).vector(2)) || data.is(FLOAT.bits(16).vector(4));
        if !(halves && (floats || i.op == Op::AtomicExchange) && self.has(C::AtomicFloat16VectorNV)) {
            ensure!(data.is(pattern), "{} must point to {pattern}", IdOperand(i.arg(0)));
            self.atomic_capability(i, data)?;
        }
        match i.op {
            Op::AtomicFlagTestAndSet => drop(self.expect_operand_type(i, RESULT, BOOL)?),
            Op::AtomicFlagClear | Op::AtomicStore => {}
            _ => self.expect_same_type(i, RESULT, data.id)?,
        }
        self.atomic_storage(pointer.storage)?;
        if pointer.is_untyped_pointer() {
            self.untyped_access(i, pointer, data);
        }
        let equal = self.scope_and_semantics(i, 1)?;
        let compares = matches!(i.op, Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak);
        if compares && let Some(unequal) = self.semantics(i, i.arg(3), i.arg(1))? {
            self.check_unequal_semantics(equal.unwrap_or(unequal), unequal)?;
        }
        (3 + usize::from(compares)..i.args.len()).try_for_each(|n| self.expect_same_type(i, n, data.id))
    }

    /// Checks the semantics of a compare-exchange whose comparison fails against those of one that succeeds.
    fn check_unequal_semantics(&self, equal: M, unequal: M) -> Check {
        ensure!(
            !unequal.intersects(RELEASES),
            vuid = "StandaloneSpirv-UnequalMemorySemantics-10875",
            "a failed comparison cannot release"
        );
        // Acquire and Release are equally strong.
        let get_strength =
            |m: M| (m.contains(M::SequentiallyConsistent), self.vulkan_semantics() && m.intersects(ORDERS));
        ensure!(
            get_strength(unequal) <= get_strength(equal),
            vuid = "StandaloneSpirv-UnequalMemorySemantics-10876",
            "the unequal semantics cannot be stronger"
        );
        let extra = if self.vulkan_semantics() { unequal.without(equal) } else { M(0) };
        ensure!(
            !extra.intersects(VULKAN_STORAGE),
            vuid = "StandaloneSpirv-UnequalMemorySemantics-10877",
            "the unequal semantics cannot name a storage class that the equal semantics lack"
        );
        ensure!(
            !extra.contains(M::MakeVisible),
            vuid = "StandaloneSpirv-UnequalMemorySemantics-10878",
            "the unequal semantics can have MakeVisible only if the equal semantics do"
        );
        ensure!(
            equal & M::Volatile == unequal & M::Volatile,
            vuid = "StandaloneSpirv-UnequalMemorySemantics-10879",
            "both semantics must agree on Volatile"
        );
        Ok(())
    }

    fn atomic_capability(&self, i: &Inst, data: &Ty) -> Check {
        let capability = match (i.op, data.width) {
            (Op::AtomicFAddEXT, 16) => C::AtomicFloat16AddEXT,
            (Op::AtomicFAddEXT, 32) => C::AtomicFloat32AddEXT,
            (Op::AtomicFAddEXT, 64) => C::AtomicFloat64AddEXT,
            (Op::AtomicFMinEXT | Op::AtomicFMaxEXT, 16) => C::AtomicFloat16MinMaxEXT,
            (Op::AtomicFMinEXT | Op::AtomicFMaxEXT, 32) => C::AtomicFloat32MinMaxEXT,
            (Op::AtomicFMinEXT | Op::AtomicFMaxEXT, 64) => C::AtomicFloat64MinMaxEXT,
            (_, 64) if data.is(INT) => C::Int64Atomics,
            (_, width) => {
                ensure!(!self.vulkan || !data.is(INT) || width == 32, "an atomic integer has 32 or 64 bits");
                return Ok(());
            }
        };
        self.needs(capability, "this atomic instruction")
    }

    fn atomic_storage(&self, storage: S) -> Check {
        let shared = matches!(
            storage,
            S::Uniform
                | S::StorageBuffer
                | S::Workgroup
                | S::Image
                | S::PhysicalStorageBuffer
                | S::TaskPayloadWorkgroupEXT
        );
        let kernel = matches!(storage, S::Function | S::Workgroup | S::CrossWorkgroup | S::Generic);
        let env = self.options.env;
        ensure!(shared || !self.vulkan, vuid = "StandaloneSpirv-None-04686", "{storage} storage has no atomics");
        let allowed = match storage {
            S::Function if self.shader => self.unlegalized(),
            S::Generic if env.is_opencl() => env.api_version() >= (2, 0),
            _ if env.is_opencl() => kernel,
            _ => shared || kernel || storage == S::AtomicCounter,
        };
        ensure!(allowed, "{storage} storage has no atomics");
        Ok(())
    }

    pub fn read_clock(&self, i: &Inst) -> Check {
        match self.scope(i.arg(0))? {
            None | Some(Scope::Subgroup | Scope::Device) => {}
            Some(_) if self.vulkan => {
                fail!(vuid = "StandaloneSpirv-OpReadClockKHR-04652", "a clock's scope is Subgroup or Device")
            }
            Some(scope) => ensure!(scope == Scope::Workgroup || !self.options.env.is_opencl(), "{scope} has no clock"),
        }
        let result = self.ty(i.ty);
        let fits = result.is(UINT.bits(64)) || result.is(U32.vector(2));
        self.require(fits, i, RESULT, format_args!("be a 64-bit unsigned integer, or a vector of two 32-bit ones"))
    }
}
