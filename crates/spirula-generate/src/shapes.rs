//! Valid modules that are extreme in one way each: as deep, as wide or as long as the limits allow, or built so that a
//! careless algorithm would take quadratic or exponential time.
//!
//! Each is a compute shader with one buffer of one word. It reads that as `%x`, and writes a result over it.

/// A family of modules.
pub struct Shape {
    /// A name for it.
    pub name: &'static str,
    /// The size at which it is extreme.
    pub size: usize,
    build: fn(usize) -> Parts,
}

impl Shape {
    /// The module of this size, as assembly for SPIR-V 1.3, or 1.4 if the shape needs it.
    pub fn text(&self, size: usize) -> String {
        let Parts { needs_spirv_1_4, capabilities, extensions, entries, notes, globals, body, functions } =
            (self.build)(size);
        let minor_version = if needs_spirv_1_4 { 4 } else { 3 };
        format!(
            "; Version: 1.{minor_version}
             {capabilities} OpCapability Shader {extensions} OpExtension \"SPV_GOOGLE_hlsl_functionality1\"
             OpMemoryModel Logical GLSL450 OpEntryPoint GLCompute %main \"main\" {entries}
             OpExecutionMode %main LocalSize 1 1 1 {notes}
             OpDecorate %block Block OpMemberDecorate %block 0 Offset 0
             OpDecorate %buffer DescriptorSet 0 OpDecorate %buffer Binding 0
             %void = OpTypeVoid %action = OpTypeFunction %void %bool = OpTypeBool %int = OpTypeInt 32 0
             %unary = OpTypeFunction %int %int %local = OpTypePointer Function %int %block = OpTypeStruct %int
             %stored = OpTypePointer StorageBuffer %int %whole = OpTypePointer StorageBuffer %block
             %buffer = OpVariable %whole StorageBuffer
             %zero = OpConstant %int 0 %one = OpConstant %int 1 %two = OpConstant %int 2 {globals}
             %main = OpFunction %void None %action %start = OpLabel
             %word = OpAccessChain %stored %buffer %zero %input = OpLoad %int %word
             %output = OpFunctionCall %int %work %input OpStore %word %output OpReturn OpFunctionEnd
             {} {functions}",
            function("work", &body).replace("%work_x", "%x"),
        )
    }
}

/// The shape with this name.
pub fn shape(name: &str) -> &'static Shape {
    SHAPES.iter().find(|shape| shape.name == name).expect("the name of a shape")
}

#[derive(Default)]
struct Parts {
    needs_spirv_1_4: bool,
    capabilities: String,
    extensions: String,
    entries: String,
    /// Execution modes, names and decorations.
    notes: String,
    globals: String,
    /// The code of `%work`, which takes `%x` and returns the result.
    body: String,
    functions: String,
}

/// `each!(n in range, "text")` is the text for each number. The text may also use `next`, which is one more.
macro_rules! each {
    ($n:ident $(, $next:ident)? in $range:expr, $($format:tt)+) => {
        $range.map(|$n: usize| { $(let $next = $n + 1;)? let _ = $n; format!($($format)+) + "\n" }).collect::<String>()
    };
}

mod entry_points;

use entry_points::{entry_point_variables, entry_points, mesh_entry_points};

macro_rules! shapes {
    ($($name:ident $size:expr,)*) => {
        /// Every shape.
        pub static SHAPES: &[Shape] = &[$(Shape { name: stringify!($name), size: $size, build: $name }),*];
    };
}

shapes! {
    doubling_calls 40, recursion 1000, call_chain 30_000, many_calls 50_000, nested_calls 3000,
    long_loop 1_000_000_000, nested_unrolling 1000, deep_unrolling 1020, many_loops 10_000,
    nested_selections 1023, nested_loops 1023, deep_return 1023,
    block_chain 100_000, diamonds 30_000, early_returns 40_000, many_breaks 40_000, wide_switch 16_383,
    fallthrough 16_383, many_phis 30_000, many_locals 30_000, many_privates 60_000,
    huge_array 1 << 31, deep_structs 255, deep_arrays 50_000, doubling_structs 60, wide_struct 16_383,
    copies 100_000, pointer_copies 100_000, memory_copies 30_000, inserts 60_000, sums 100_000,
    entry_points 20_000, entry_point_variables 10_000, mesh_entry_points 20_000,
    decorations 50_000, decoration_group 800, same_names 100_000, long_name 100_000, bindings 30_000,
    spec_chain 100_000, fat_loop 60_000, fat_calls 60_000, locals_in_nest 30_000, locals_in_switch 16_383,
    array_diamonds 30_000, array_copies 100_000, table_lookups 4000, single_trips 1000, deep_extracts 50_000, many_functions 100_000,
    many_capabilities 1023, returns_in_loops 30_000, deep_shared 50_000, deep_variables 30_000, deep_textures 50_000, wide_bindings 16_383,
}

fn function(name: &str, body: &str) -> String {
    format!(
        "%{name} = OpFunction %int None %unary %{name}_x = OpFunctionParameter %int %{name}_start = OpLabel
         {body} OpFunctionEnd\n"
    )
}

fn code(body: String) -> Parts {
    Parts { body, ..Parts::default() }
}

/// The constants `%k0` and up, for code that has to differ from place to place.
fn numbered(size: usize, body: String) -> Parts {
    Parts { globals: each!(n in 0..=size, " %k{n} = OpConstant %int {n}"), ..code(body) }
}

/// `%work` calls `%f0`. `link` is the code of each function but the last, which adds one.
fn calls(size: usize, link: impl Fn(usize, usize) -> String) -> Parts {
    let last = function(&format!("f{size}"), &format!("%end = OpIAdd %int %f{size}_x %one OpReturnValue %end"));
    let functions = each!(n in 0..size, "{}", function(&format!("f{n}"), &link(n, n + 1))) + &last;
    Parts { functions, ..code("%r = OpFunctionCall %int %f0 %x OpReturnValue %r".into()) }
}

fn doubling_calls(size: usize) -> Parts {
    calls(size, |n, next| {
        format!(
            "%a{n} = OpFunctionCall %int %f{next} %f{n}_x %b{n} = OpFunctionCall %int %f{next} %a{n}
             %c{n} = OpIMul %int %b{n} %a{n} OpReturnValue %c{n}"
        )
    })
}

fn recursion(size: usize) -> Parts {
    calls(size, |n, next| format!("%a{n} = OpFunctionCall %int %f{} %f{n}_x OpReturnValue %a{n}", next % size))
}

fn call_chain(size: usize) -> Parts {
    calls(size, |n, next| {
        format!("%a{n} = OpFunctionCall %int %f{next} %f{n}_x %b{n} = OpIAdd %int %a{n} %f{n}_x OpReturnValue %b{n}")
    })
}

/// Each call is within a selection that returns, so inlining all of them would nest too deep.
fn nested_calls(size: usize) -> Parts {
    calls(size, |n, next| {
        format!(
            "%c{n} = OpINotEqual %bool %f{n}_x %zero OpSelectionMerge %m{n} None OpBranchConditional %c{n} %t{n} %m{n}
             %t{n} = OpLabel %a{n} = OpIAdd %int %f{n}_x %one %b{n} = OpFunctionCall %int %f{next} %a{n}
             OpReturnValue %b{n} %m{n} = OpLabel OpReturnValue %zero"
        )
    })
}

fn many_calls(size: usize) -> Parts {
    let body = each!(n, next in 0..size, "%v{next} = OpFunctionCall %int %f0 %v{n}");
    Parts { body: format!("%v0 = OpCopyObject %int %x {body} OpReturnValue %v{size}"), ..nested_calls(1) }
}

/// A local `%sum` that starts as `%x`, and is returned after `body`.
fn summing(body: &str) -> String {
    format!("%sum = OpVariable %local Function OpStore %sum %x {body} %r = OpLoad %int %sum OpReturnValue %r")
}

/// Code that makes `%sum` its square plus one.
fn step(n: usize) -> String {
    format!(
        "%s{n} = OpLoad %int %sum %p{n} = OpIMul %int %s{n} %s{n} %q{n} = OpIAdd %int %p{n} %one OpStore %sum %q{n} "
    )
}

fn open_loop(n: usize, trips: &str, hint: &str) -> String {
    format!(
        "OpBranch %e{n} %e{n} = OpLabel OpBranch %h{n} %h{n} = OpLabel %i{n} = OpPhi %int %zero %e{n} %j{n} %l{n}
         %go{n} = OpULessThan %bool %i{n} {trips} OpLoopMerge %out{n} %l{n} {hint}
         OpBranchConditional %go{n} %in{n} %out{n} %in{n} = OpLabel "
    )
}

fn close_loop(n: usize) -> String {
    format!("OpBranch %l{n} %l{n} = OpLabel %j{n} = OpIAdd %int %i{n} %one OpBranch %h{n} %out{n} = OpLabel ")
}

fn in_loops(depth: usize, trips: &str, hint: &str, body: &str) -> String {
    each!(n in 0..depth, "{}", open_loop(n, trips, hint)) + body + &each!(n in (0..depth).rev(), "{}", close_loop(n))
}

fn in_selections(depth: usize, body: &str) -> String {
    let open = each!(n in 0..depth, "%c{n} = OpINotEqual %bool %x %k{n}
        OpSelectionMerge %m{n} None OpBranchConditional %c{n} %t{n} %m{n} %t{n} = OpLabel");
    open + body + &each!(n in (0..depth).rev(), "OpBranch %m{n} %m{n} = OpLabel")
}

fn long_loop(size: usize) -> Parts {
    let body = summing(&in_loops(1, "%trips", "Unroll", &step(0)));
    Parts { globals: format!("%trips = OpConstant %int {size}"), ..code(body) }
}

fn nested_unrolling(size: usize) -> Parts {
    code(summing(&in_loops(size, "%two", "Unroll", &step(0))))
}

/// A hinted loop around selections that reach the limit. Its continues and breaks make each copy a level deeper.
fn deep_unrolling(size: usize) -> Parts {
    let jumps =
        "%skip = OpIEqual %bool %x %i0 OpSelectionMerge %on None OpBranchConditional %skip %l0 %on %on = OpLabel";
    numbered(
        size + 2,
        summing(&in_loops(1, "%two", "Unroll", &format!("{jumps} {}", in_selections(size + 2, &step(0))))),
    )
}

fn many_loops(size: usize) -> Parts {
    code(summing(&each!(n in 0..size, "{}{}{}", open_loop(n, ["%two", "%x"][n % 2], "Unroll"), step(n), close_loop(n))))
}

fn nested_selections(size: usize) -> Parts {
    numbered(size, summing(&in_selections(size, &step(0))))
}

fn nested_loops(size: usize) -> Parts {
    code(summing(&in_loops(size, "%x", "None", &step(0))))
}

fn deep_return(size: usize) -> Parts {
    let leave = "%c = OpIEqual %bool %i0 %x OpSelectionMerge %m None OpBranchConditional %c %t %m
                 %t = OpLabel OpReturnValue %two %m = OpLabel ";
    code(summing(&in_loops(size - 1, "%x", "None", &(step(0) + leave))))
}

fn block_chain(size: usize) -> Parts {
    code(summing(
        &each!(n in 0..size, "OpBranch %b{n} %b{n} = OpLabel {}", if n.is_multiple_of(10) { step(n) } else { "".into() }),
    ))
}

/// Selections one after another, each with the arm that `arm` gives.
fn in_turn(size: usize, arm: impl Fn(usize) -> String) -> String {
    each!(n in 0..size, "%c{n} = OpIEqual %bool %x %k{n} OpSelectionMerge %m{n} None
        OpBranchConditional %c{n} %t{n} %m{n} %t{n} = OpLabel {} %m{n} = OpLabel", arm(n))
}

fn diamonds(size: usize) -> Parts {
    numbered(size, summing(&in_turn(size, |n| format!("{} OpBranch %m{n}", step(n)))))
}

fn early_returns(size: usize) -> Parts {
    numbered(size, in_turn(size, |n| format!("OpReturnValue %k{}", n + 1)) + "OpReturnValue %zero")
}

fn many_breaks(size: usize) -> Parts {
    let breaks = in_turn(size, |n| format!("OpStore %sum %k{n} OpBranch %out0"));
    numbered(size, summing(&in_loops(1, "%two", "Unroll", &breaks)))
}

fn switch(size: usize) -> String {
    format!("OpSelectionMerge %b{size} None OpSwitch %x %b{size} {}", each!(n in 0..size, "{n} %b{n}"))
}

fn wide_switch(size: usize) -> Parts {
    let cases = each!(n in 0..size, "%b{n} = OpLabel OpBranch %b{size}");
    let inputs = each!(n, next in 0..size, "%k{next} %b{n}");
    let phis = each!(n in 0..2, "%v{n} = OpPhi %int %k{n} %work_start {inputs}");
    numbered(
        size,
        format!("{} {cases} %b{size} = OpLabel {phis} %r = OpIAdd %int %v0 %v1 OpReturnValue %r", switch(size)),
    )
}

fn fallthrough(size: usize) -> Parts {
    let cases = each!(n, next in 0..size, "%b{n} = OpLabel {} OpBranch %b{next}", step(n));
    code(summing(&format!("{} {cases} %b{size} = OpLabel", switch(size))))
}

/// Each trip passes a value one phi along.
fn many_phis(size: usize) -> Parts {
    let phis = each!(n, next in 0..size, "%v{n} = OpPhi %int %zero %e0 %v{next} %l0");
    let header = open_loop(0, "%x", "None").replace("%go0 =", &format!("{phis} %v{size} = OpIAdd %int %i0 %x %go0 ="));
    code(header + &close_loop(0) + "OpReturnValue %v0")
}

/// Every local is live across every selection.
fn many_locals(size: usize) -> Parts {
    let variables = each!(n in 0..size, "%v{n} = OpVariable %local Function %zero");
    numbered(size, variables + &set_and_sum(size))
}

fn set_and_sum(size: usize) -> String {
    let sums = each!(n, next in 0..size, "%a{n} = OpLoad %int %v{n} %s{next} = OpIAdd %int %s{n} %a{n}");
    let stores = in_turn(size, |n| format!("OpStore %v{n} %x OpBranch %m{n}"));
    format!("{stores} %s0 = OpCopyObject %int %x {sums} OpReturnValue %s{size}")
}

fn many_privates(size: usize) -> Parts {
    let mut parts = numbered(size, set_and_sum(size));
    parts.globals += "%private = OpTypePointer Private %int ";
    parts.globals += &each!(n in 0..size, "%v{n} = OpVariable %private Private %zero");
    parts
}

/// A local of the type `%big` is zeroed, written at `path`, copied, and read back.
fn through_local(types: String, path: &str) -> Parts {
    let body = format!(
        "%a = OpVariable %room Function %null %b = OpVariable %room Function
         %to = OpAccessChain %local %a {path} OpStore %to %x %all = OpLoad %big %a OpStore %b %all
         %from = OpAccessChain %local %b {path} %r = OpLoad %int %from OpReturnValue %r"
    );
    Parts { globals: types + " %room = OpTypePointer Function %big %null = OpConstantNull %big", ..code(body) }
}

fn huge_array(size: usize) -> Parts {
    through_local(format!("%length = OpConstant %int {size} %big = OpTypeArray %int %length"), "%one")
}

fn nested_structs(size: usize, members: usize) -> Parts {
    let types = each!(n, next in 1..size, "%s{next} = OpTypeStruct {}", format!("%s{n} ").repeat(members));
    let types = format!("%s1 = OpTypeStruct %int {types}").replace(&format!("%s{size} "), "%big ");
    through_local(types, &"%zero ".repeat(size))
}

fn deep_structs(size: usize) -> Parts {
    nested_structs(size, 1)
}

fn doubling_structs(size: usize) -> Parts {
    nested_structs(size, 2)
}

/// Arrays have no limit on their depth. Each level has a constant, a pointer type and an access chain.
fn deep_arrays(size: usize) -> Parts {
    let levels = each!(n, next in 0..size, "%t{next} = OpTypeArray %t{n} %one
        %p{next} = OpTypePointer Function %t{next} %c{next} = OpConstantComposite %t{next} %c{n}");
    let first = "%t0 = OpTypeArray %int %one %p0 = OpTypePointer Function %t0 %c0 = OpConstantComposite %t0 %two";
    let chains = each!(n, next in (0..size).rev(), "%a{n} = OpAccessChain %p{n} %a{next} %zero");
    let body = format!(
        "%a{size} = OpVariable %p{size} Function %c{size} {chains} %at = OpAccessChain %local %a0 %zero
         %r = OpLoad %int %at OpReturnValue %r"
    );
    Parts { globals: format!("{first} {levels}"), ..code(body) }
}

/// Arrays of `%t0` in the variable `%a{size}`, and the code that steps down to `%a0`.
fn levels(size: usize, class: &str) -> (String, String) {
    let types = each!(n, next in 0..size, "%p{n} = OpTypePointer {class} %t{n} %t{next} = OpTypeArray %t{n} %one");
    let variable = format!("%p{size} = OpTypePointer {class} %t{size} %a{size} = OpVariable %p{size} {class}");
    (types + &variable, each!(n, next in (0..size).rev(), "%a{n} = OpAccessChain %p{n} %a{next} %zero"))
}

/// Shared memory is written whole at every level.
fn deep_shared(size: usize) -> Parts {
    let (types, chains) = levels(size, "Workgroup");
    let copies = each!(n in 0..size, "%v{n} = OpLoad %t{n} %a{n} OpStore %a{n} %v{n}");
    let body = format!("{chains} %new = OpCompositeConstruct %t0 %x OpStore %a0 %new {copies} OpReturnValue %x");
    Parts { globals: format!("%t0 = OpTypeStruct %int {types}"), ..code(body) }
}

/// Each of many variables is copied to the next, and all have the deepest type.
fn deep_variables(size: usize) -> Parts {
    let variables = each!(n in 0..=size, " %v{n} = OpVariable %p{size} Workgroup");
    let copies = each!(n, next in 0..size, "%c{n} = OpLoad %t{size} %v{n} OpStore %v{next} %c{n}");
    let globals = format!("%t0 = OpTypeStruct %int {} {variables}", levels(size, "Workgroup").0);
    Parts { globals, ..code(copies + "OpReturnValue %x") }
}

fn deep_textures(size: usize) -> Parts {
    let (types, chains) = levels(size, "UniformConstant");
    let image = "%vector = OpTypeVector %int 4 %place = OpTypeVector %int 2 %origin = OpConstantNull %place
        %image = OpTypeImage %int 2D 0 0 0 1 Unknown %t0 = OpTypeSampledImage %image";
    let fetch = "%pair = OpLoad %t0 %a0 %i = OpImage %image %pair %texel = OpImageFetch %vector %i %origin
        %r = OpCompositeExtract %int %texel 0 OpReturnValue %r";
    Parts {
        notes: format!("OpDecorate %a{size} DescriptorSet 0 OpDecorate %a{size} Binding 1"),
        globals: format!("{image} {types}"),
        ..code(chains + fetch)
    }
}

/// Each member is read from a buffer of its own, and all have the one wide type.
fn wide_bindings(size: usize) -> Parts {
    let mut parts = wide_struct(size);
    let sums = each!(n, next in 0..size, "%p{n} = OpAccessChain %stored %b{n} %k{n} %a{n} = OpLoad %int %p{n}
        %s{next} = OpIAdd %int %s{n} %a{n}");
    parts.body = format!("%s0 = OpCopyObject %int %x {sums} OpReturnValue %s{size}");
    parts.notes += &each!(n in 0..size, " OpDecorate %b{n} DescriptorSet 1 OpDecorate %b{n} Binding {n}");
    parts.globals += &each!(n in 0..size, " %b{n} = OpVariable %p StorageBuffer");
    parts
}

/// A buffer with as many members as there may be, each named, decorated and read.
fn wide_struct(size: usize) -> Parts {
    let sums = each!(n, next in 0..size, "%p{n} = OpAccessChain %stored %wide %k{n} %a{n} = OpLoad %int %p{n}
        %s{next} = OpIAdd %int %s{n} %a{n}");
    let mut parts = numbered(size, format!("%s0 = OpCopyObject %int %x {sums} OpReturnValue %s{size}"));
    parts.notes = each!(n in 0..size, "OpMemberName %s {n} \"m{n}\"")
        + &each!(n in 0..size, "OpMemberDecorate %s {n} Offset {} OpMemberDecorate %s {n} NonWritable", 4 * n)
        + "OpDecorate %s Block OpDecorate %wide DescriptorSet 0 OpDecorate %wide Binding 1";
    parts.globals += &format!("%s = OpTypeStruct {}", "%int ".repeat(size));
    parts.globals += "%p = OpTypePointer StorageBuffer %s %wide = OpVariable %p StorageBuffer";
    parts
}

fn copies(size: usize) -> Parts {
    let copies = each!(n, next in 0..size, "%v{next} = OpCopyObject %int %v{n}");
    code(format!("%v0 = OpCopyObject %int %x {copies} OpReturnValue %v{size}"))
}

/// Each pointer is derived from the one before, and each is used.
fn pointer_copies(size: usize) -> Parts {
    let ops = ["OpCopyObject", "OpAccessChain"];
    let copies = each!(n, next in 0..size, "%v{next} = {} %local %v{n} %a{n} = OpLoad %int %v{next}
        OpStore %v{n} %x", ops[n % 2]);
    let lanes = "%lanes = OpVariable %room Function %v0 = OpAccessChain %local %lanes %one";
    let globals = "%vector = OpTypeVector %int 4 %room = OpTypePointer Function %vector".into();
    Parts { globals, ..code(format!("{lanes} {copies} %r = OpLoad %int %v{size} OpReturnValue %r")) }
}

fn memory_copies(size: usize) -> Parts {
    let variables = each!(n in 0..=size, "%v{n} = OpVariable %room Function");
    let copies = each!(n, next in 0..size, "OpCopyMemory %v{next} %v{n}");
    let body = format!(
        "{variables} %to = OpAccessChain %local %v0 %x OpStore %to %x {copies}
         %from = OpAccessChain %local %v{size} %x %r = OpLoad %int %from OpReturnValue %r"
    );
    Parts { body, ..huge_array(1000) }
}

fn inserts(size: usize) -> Parts {
    let inserts = each!(n, next in 0..size, "%v{next} = OpCompositeInsert %big %x %v{n} {n}");
    let sums =
        each!(n, next in 0..size, "%a{n} = OpCompositeExtract %int %v{size} {n} %s{next} = OpIAdd %int %s{n} %a{n}");
    let body = format!("%v0 = OpUndef %big {inserts} %s0 = OpCopyObject %int %x {sums} OpReturnValue %s{size}");
    Parts { body, ..huge_array(size) }
}

fn sums(size: usize) -> Parts {
    let sums = each!(n, next in 0..size, "%v{next} = OpIAdd %int %v{n} %v{n}");
    code(format!("%v0 = OpCopyObject %int %x {sums} OpReturnValue %v{size}"))
}

/// One variable has many names and decorations, and many uses.
fn decorations(size: usize) -> Parts {
    let notes = each!(n in 0..size, "OpName %sum \"n{n}\"")
        + &each!(n in 0..size, "OpDecorateString %sum UserSemantic \"s{n}\"");
    Parts { notes, ..code(summing(&each!(n in 0..size, "{}", step(n)))) }
}

fn decoration_group(size: usize) -> Parts {
    let notes = each!(n in 0..size, "OpDecorateString %group UserSemantic \"s{n}\"")
        + "%group = OpDecorationGroup OpGroupDecorate %group ";
    let mut parts = many_locals(size);
    parts.notes = notes + &each!(n in 0..size, "%v{n}");
    parts
}

fn same_names(size: usize) -> Parts {
    Parts { notes: each!(n in 0..size, "OpName %v{n} \"v\""), ..sums(size) }
}

fn long_name(size: usize) -> Parts {
    Parts { notes: format!("OpName %int \"{}\"", "n".repeat(size)), ..sums(size) }
}

fn bindings(size: usize) -> Parts {
    let sums = each!(n, next in 0..size, "%h{n} = OpLoad %pair %t{n} %i{n} = OpImage %image %h{n}
        %a{n} = OpImageFetch %vector %i{n} %origin %b{n} = OpCompositeExtract %int %a{n} 0
        %s{next} = OpIAdd %int %s{n} %b{n}");
    let types = "%vector = OpTypeVector %int 4 %place = OpTypeVector %int 2 %origin = OpConstantNull %place
        %image = OpTypeImage %int 2D 0 0 0 1 Unknown %pair = OpTypeSampledImage %image
        %handle = OpTypePointer UniformConstant %pair ";
    Parts {
        notes: each!(n, next in 0..size, "OpDecorate %t{n} DescriptorSet 0 OpDecorate %t{n} Binding {next}"),
        globals: types.to_owned() + &each!(n in 0..size, "%t{n} = OpVariable %handle UniformConstant"),
        ..code(format!("%s0 = OpCopyObject %int %x {sums} OpReturnValue %s{size}"))
    }
}

/// Code with one very long instruction, which gives `%part`.
fn fat(size: usize, from: &str) -> String {
    format!(
        "%room1 = OpVariable %room Function %all = OpCompositeConstruct %big {} OpStore %room1 %all
         %at = OpAccessChain %local %room1 {from} %part = OpLoad %int %at ",
        format!("{from} ").repeat(size)
    )
}

fn fat_loop(size: usize) -> Parts {
    let trip = fat(size, "%old").replace("%room1 = OpVariable %room Function", "%old = OpLoad %int %sum");
    let body = summing(&in_loops(1, "%length", "Unroll", &(trip + "OpStore %sum %part ")));
    Parts { body: format!("%room1 = OpVariable %room Function {body}"), ..huge_array(size) }
}

fn fat_calls(size: usize) -> Parts {
    let functions = function("f0", &(fat(size, "%f0_x") + "OpReturnValue %part"));
    Parts { functions, body: many_calls(size).body, ..huge_array(size) }
}

/// Locals `%v0` and up, which `body` sets, and which are then added up.
fn with_locals(size: usize, body: &str) -> String {
    let variables = each!(n in 0..size, "%v{n} = OpVariable %local Function %zero");
    let sums = each!(n, next in 0..size, "%a{n} = OpLoad %int %v{n} %s{next} = OpIAdd %int %s{n} %a{n}");
    format!("{variables} {body} %s0 = OpCopyObject %int %x {sums} OpReturnValue %s{size}")
}

/// Every local needs a phi in every header.
fn locals_in_nest(size: usize) -> Parts {
    code(with_locals(size, &in_loops(size.min(1000), "%x", "None", &each!(n in 0..size, "OpStore %v{n} %i0"))))
}

/// Every local needs a phi with an input for every case.
fn locals_in_switch(size: usize) -> Parts {
    let cases = each!(n in 0..size, "%b{n} = OpLabel OpStore %v{n} %x OpBranch %b{size}");
    code(with_locals(size, &format!("{} {cases} %b{size} = OpLabel", switch(size))))
}

/// Two local arrays, `%a` and `%b`, small enough to be split, with code between their writing and their reading.
fn with_arrays(size: usize, code: &str) -> Parts {
    let mut parts = huge_array(1000);
    let reads = each!(n, next in 0..1000, "%e{n} = OpAccessChain %local %b %k{n} %w{n} = OpLoad %int %e{n}
        %s{next} = OpIAdd %int %s{n} %w{n}");
    parts.body = format!(
        "%a = OpVariable %room Function %null %b = OpVariable %room Function %null %other = OpCompositeConstruct %big {}
         OpStore %a %other {code} %s0 = OpCopyObject %int %x {reads} OpReturnValue %s1000",
        "%x ".repeat(1000)
    );
    parts.globals += &numbered(size.max(1000), String::new()).globals;
    parts
}

fn array_diamonds(size: usize) -> Parts {
    with_arrays(size, &in_turn(size, |n| format!("OpCopyMemory %b %a OpBranch %m{n}")))
}

fn array_copies(size: usize) -> Parts {
    with_arrays(
        0,
        &each!(n in 0..size, "%p{n} = OpAccessChain %local %b %k{} OpStore %p{n} %one OpCopyMemory %a %b", n % 1000),
    )
}

/// A constant table of four times `size` elements, read with constant indices through `size` calls of one function.
fn table_lookups(size: usize) -> Parts {
    let calls =
        each!(n, next in 0..size, "%e{n} = OpFunctionCall %int %lookup %k{n} %s{next} = OpIAdd %int %s{n} %e{n}");
    let mut parts = numbered(size, format!("%s0 = OpCopyObject %int %x {calls} OpReturnValue %s{size}"));
    parts.globals += &format!(
        " %length = OpConstant %int {} %big = OpTypeArray %int %length %table_pointer = OpTypePointer Function %big
         %table = OpConstantComposite %big {}",
        4 * size,
        each!(n in 0..4 * size, "%k{} ", n % size)
    );
    parts.functions = function(
        "lookup",
        "%copy = OpVariable %table_pointer Function OpStore %copy %table
         %pointer = OpAccessChain %local %copy %lookup_x %element = OpLoad %int %pointer OpReturnValue %element",
    );
    parts
}

/// Unrolling adds nothing in the end, but copies the whole nest at each level.
fn single_trips(size: usize) -> Parts {
    code(summing(&in_loops(size, "%one", "Unroll", &each!(n in 0..20 * size, "{}", step(n)))))
}

/// Joined, these extractions would have too many indices.
fn deep_extracts(size: usize) -> Parts {
    let extracts = each!(n, next in (0..size).rev(), "%a{n} = OpCompositeExtract %t{n} %a{next} 0");
    let mut parts = deep_arrays(size);
    parts.globals += &format!("%private = OpTypePointer Private %t{size} %v = OpVariable %private Private %c{size}");
    parts.body =
        format!("%a{size} = OpLoad %t{size} %v {extracts} %r = OpCompositeExtract %int %a0 0 OpReturnValue %r");
    parts
}

/// None may be inlined, so each is optimized alone.
fn many_functions(size: usize) -> Parts {
    let mut parts = call_chain(size);
    parts.functions = parts.functions.replace("OpFunction %int None", "OpFunction %int DontInline");
    parts
}

/// Questions about capabilities come up in every function.
fn many_capabilities(size: usize) -> Parts {
    let mut parts = nested_calls(10 * size);
    parts.capabilities = "OpCapability Int64 ".repeat(size);
    parts
}

/// Values from before each return are used after all of them.
fn returns_in_loops(size: usize) -> Parts {
    let each_loop = |n| {
        let leave = format!(
            "%c{n} = OpIEqual %bool %i{n} %x OpSelectionMerge %m{n} None OpBranchConditional %c{n} %t{n} %m{n}
             %t{n} = OpLabel OpReturnValue %i{n} %m{n} = OpLabel "
        );
        open_loop(n, "%x", "None") + &leave + &close_loop(n)
    };
    let sums = each!(n, next in 0..size, "%s{next} = OpIAdd %int %s{n} %i{n}");
    code(each!(n in 0..size, "{}", each_loop(n)) + &format!("%s0 = OpCopyObject %int %x {sums} OpReturnValue %s{size}"))
}

fn spec_chain(size: usize) -> Parts {
    let chain = each!(n, next in 0..size, "%v{next} = OpSpecConstantOp %int IAdd %v{n} %one");
    let (notes, globals) = ("OpDecorate %v0 SpecId 0".into(), format!("%v0 = OpSpecConstant %int 0 {chain}"));
    Parts { notes, globals, ..code(format!("%r = OpIAdd %int %x %v{size} OpReturnValue %r")) }
}
