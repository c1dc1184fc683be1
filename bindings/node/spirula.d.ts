// Options have camelCase keys. Results have the keys of the command's JSON output.

/** A typed array, a `DataView` or an `ArrayBuffer`. */
export type Bytes = ArrayBufferView | ArrayBufferLike;

/** A SPIR-V binary of either byte order, or assembly. */
export type Module = Bytes | string;

/** What every function throws when it fails. Later calls are not affected. */
export class SpirulaError extends Error {
  private constructor();
  kind: "usage" | "parse" | "validation" | "pass" | "link" | "execution" | "internal";
  /** The errors that have a position in the input. */
  diagnostics: Diagnostic[];
}

/** Runs the passes and settings of `spirula opt` in `flags`, by default `-O`. The input and the output are validated. */
export function optimize(module: Module, flags?: readonly string[]): Uint8Array<ArrayBuffer>;

/** Like `optimize`, but also returns what the application must change in its descriptor sets. */
export function optimizeWithReport(
  module: Module,
  flags?: readonly string[],
): { module: Uint8Array<ArrayBuffer>; report: HostReport };

/** Throws unless the module is valid under the `spirula val` rules in `flags`. */
export function validate(module: Module, flags?: readonly string[]): void;

/** Assembles `text`. Without `targetEnv`, a leading `; Version: 1.N` comment gives the module its version. */
export function assemble(text: string | Bytes, options?: AssembleOptions): Uint8Array<ArrayBuffer>;

/** Returns the module as assembly. Bytes that are not UTF-8 become U+FFFD. */
export function disassemble(module: Module, options?: DisassembleOptions): string;

/** Links `modules` into one valid module. */
export function link(modules: readonly Module[], options?: LinkOptions): Uint8Array<ArrayBuffer>;

/** Describes the module's entry points, bindings and layouts, as `spirula reflect --json` does. */
export function reflect(module: Module): Reflection;

/**
 * Runs both modules on the same generated inputs, and compares what they write. This is testing, not proof.
 * A difference is not an exception: check the `verdict` of the result.
 */
export function verify(before: Module, after: Module, options?: VerifyOptions): Verification;

/**
 * Runs a compute shader on the CPU, updates the arrays that it writes, and returns its `debugPrintf` messages.
 * A key of `bindings` is a binding number in set 0, `"SET:BINDING"` or a variable's name. A list fills a descriptor array.
 */
export function run(
  module: Module,
  bindings: Record<string, Bytes | ImageArray | (Bytes | ImageArray)[]>,
  options?: RunOptions,
): string[];

/** The texels of an image. `shape` is `[height, width]` or `[height, width, channels]`, after any depth or layer count. */
export interface ImageArray {
  data: Bytes;
  shape: readonly number[];
}

export interface AssembleOptions {
  targetEnv?: string;
  preserveNumericIds?: boolean;
}

export interface DisassembleOptions {
  rawId?: boolean;
  /** The default is true. */
  header?: boolean;
  /** The default is true. */
  indent?: boolean;
  nestedIndent?: boolean;
  reorderBlocks?: boolean;
  offsets?: boolean;
  comment?: boolean;
  color?: boolean;
  handleUnknownOpcodes?: boolean;
}

export interface LinkOptions {
  createLibrary?: boolean;
  allowPartialLinkage?: boolean;
  allowPointerMismatch?: boolean;
  useHighestVersion?: boolean;
}

export interface VerifyOptions {
  targetEnv?: string;
  entryPoint?: string;
  runs?: number;
  seed?: number;
  tolerance?: number;
  minCoverage?: number;
  allowNewCapabilities?: boolean;
  hostReport?: HostReport;
}

export interface RunOptions {
  /** The number of workgroups along up to three axes. The default is 1. */
  groups?: number | readonly number[];
  pushConstants?: Bytes;
  /** Values by `SpecId` or by name. */
  specialization?: Record<string, boolean | number | bigint>;
  entryPoint?: string;
  /** Makes races, undefined values and divergent barriers errors. */
  check?: boolean;
  subgroupSize?: number;
  maxSteps?: number;
  maxWork?: number;
  maxMemory?: number;
  maxInstructions?: number;
}

export interface Diagnostic {
  rule: string;
  vuid: string | null;
  message: string;
  instruction: { word: number; text: string } | null;
  source: { file: string; line: number; column: number; text: string | null } | null;
}

export interface Descriptor {
  set: number;
  binding: number;
  descriptor_type: string;
  count: number | null;
  view_format: string | null;
}

export interface HostReport {
  changes: { name: string | null; before: Descriptor; first_element: number; after: Descriptor }[];
  requirements: { kind: string; [key: string]: string | number }[];
  warnings: string[];
  live_inputs: string | null;
}

export interface Difference {
  entry_point: string;
  output: string;
  before: string;
  after: string;
  /** An AmberScript that reproduces it, or null for a difference in a declaration. */
  script: string | null;
}

export type Verification = {
  summary: string;
  compared: number;
  discarded: number;
  covered_blocks: number;
  blocks: number;
} & (
  | { verdict: "same" }
  | { verdict: "different"; difference: Difference }
  | { verdict: "inconclusive"; reason: string }
);

export interface Type {
  name: string;
  array: (number | null)[];
  struct_index: number | null;
}

export interface InterfaceVariable {
  name: string;
  type: Type;
  location: number | null;
  component: number | null;
  built_in: string | null;
  qualifiers: string[];
}

export interface EntryPoint {
  name: string;
  stage: string;
  workgroup_size: { size: number | null; spec_id: number | null }[] | null;
  inputs: InterfaceVariable[];
  outputs: InterfaceVariable[];
}

export interface Image {
  dimension: string;
  sampled_type: string;
  format: string;
  is_arrayed: boolean;
  is_multisampled: boolean;
  is_depth: boolean;
}

export interface Binding {
  name: string;
  set: number;
  binding: number;
  descriptor_type: string;
  count: number | null;
  type: Type;
  image: Image | null;
  input_attachment_index: number | null;
  access: "none" | "read" | "write" | "read_write";
  used_by: number[];
}

export interface Member {
  name: string;
  type: Type;
  offset: number | null;
  size: number | null;
  array_stride: number | null;
  matrix_stride: number | null;
  is_row_major: boolean;
  location: number | null;
  built_in: string | null;
}

export interface Reflection {
  version: string;
  entry_points: EntryPoint[];
  bindings: Binding[];
  push_constants: { name: string; type: Type; offset: number; size: number | null; used_by: number[] }[];
  spec_constants: { name: string; id: number; type: Type; default_value: string }[];
  structs: { name: string; size: number | null; members: Member[] }[];
  capabilities: string[];
  extensions: string[];
  vulkan_requirements: { name: string; any_of: string[] }[];
}
