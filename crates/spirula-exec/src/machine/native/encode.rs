//! Encodes the few x86-64 instructions that native regions use.

/// General-purpose registers, by their number in an instruction.
pub mod gpr {
    pub const RAX: u8 = 0;
    pub const RCX: u8 = 1;
    pub const RDX: u8 = 2;
    pub const RBX: u8 = 3;
    pub const RBP: u8 = 5;
    pub const RSI: u8 = 6;
    pub const RDI: u8 = 7;
    pub const R8: u8 = 8;
    pub const R9: u8 = 9;
    pub const R10: u8 = 10;
    pub const R11: u8 = 11;
}

/// A VEX instruction: its prefix (none, 66, F3), its opcode map (0F, 0F38, 0F3A) and its opcode.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Vex(u8, u8, u8);

/// The AVX2 instructions, by their mnemonics without the leading `V`.
impl Vex {
    pub const ADDPS: Vex = Vex(0, 1, 0x58);
    pub const BLENDVPS: Vex = Vex(1, 3, 0x4a);
    pub const CMPPS: Vex = Vex(0, 1, 0xc2);
    pub const CVTDQ2PS: Vex = Vex(0, 1, 0x5b);
    pub const CVTTPS2DQ: Vex = Vex(2, 1, 0x5b);
    pub const DIVPS: Vex = Vex(0, 1, 0x5e);
    pub const FMADD213PS: Vex = Vex(1, 2, 0xa8);
    pub const MAXPS: Vex = Vex(0, 1, 0x5f);
    pub const MINPS: Vex = Vex(0, 1, 0x5d);
    pub const MOVD_LOAD: Vex = Vex(1, 1, 0x6e);
    pub const MOVD_STORE: Vex = Vex(1, 1, 0x7e);
    pub const MOVDQU_LOAD: Vex = Vex(2, 1, 0x6f);
    pub const MOVDQU_STORE: Vex = Vex(2, 1, 0x7f);
    pub const MOVMSKPS: Vex = Vex(0, 1, 0x50);
    pub const MULPS: Vex = Vex(0, 1, 0x59);
    pub const PADDD: Vex = Vex(1, 1, 0xfe);
    pub const PAND: Vex = Vex(1, 1, 0xdb);
    pub const PANDN: Vex = Vex(1, 1, 0xdf);
    pub const PBLENDD: Vex = Vex(1, 3, 0x02);
    pub const PBROADCASTB: Vex = Vex(1, 2, 0x78);
    pub const PBROADCASTD: Vex = Vex(1, 2, 0x58);
    pub const PCMPEQD: Vex = Vex(1, 1, 0x76);
    pub const PCMPGTD: Vex = Vex(1, 1, 0x66);
    pub const PERMD: Vex = Vex(1, 2, 0x36);
    pub const PERMILPS: Vex = Vex(1, 3, 0x04);
    pub const PMAXSD: Vex = Vex(1, 2, 0x3d);
    pub const PMAXUD: Vex = Vex(1, 2, 0x3f);
    pub const PMINSD: Vex = Vex(1, 2, 0x39);
    pub const PMINUD: Vex = Vex(1, 2, 0x3b);
    pub const PMULLD: Vex = Vex(1, 2, 0x40);
    pub const POR: Vex = Vex(1, 1, 0xeb);
    /// The three shifts by an immediate, which the register field selects.
    pub const PSHIFTD: Vex = Vex(1, 1, 0x72);
    pub const PSLLVD: Vex = Vex(1, 2, 0x47);
    pub const PSRAVD: Vex = Vex(1, 2, 0x46);
    pub const PSRLVD: Vex = Vex(1, 2, 0x45);
    pub const PSUBD: Vex = Vex(1, 1, 0xfa);
    pub const PTEST: Vex = Vex(1, 2, 0x17);
    pub const PXOR: Vex = Vex(1, 1, 0xef);
    pub const ROUNDPS: Vex = Vex(1, 3, 0x08);
    pub const SQRTPS: Vex = Vex(0, 1, 0x51);
    pub const SUBPS: Vex = Vex(0, 1, 0x5c);

    /// Whether its operands may be swapped. For floats that can change which NaN results.
    pub fn is_commutative(self) -> bool {
        use Vex as V;
        matches!(self, V::ADDPS | V::MULPS | V::PADDD | V::PMULLD | V::PAND | V::POR | V::PXOR | V::PCMPEQD)
            || matches!(self, V::PMAXSD | V::PMAXUD | V::PMINSD | V::PMINUD)
    }
}

/// An integer instruction whose first operand is a register.
#[derive(Clone, Copy)]
pub enum Integer {
    Add64,
    And8,
    And32,
    And64,
    Compare32,
    LoadAddress,
    Move32,
    Move64,
    MoveIfBelow32,
    /// Writes the low byte of the register to the second operand.
    Store8,
    Test64,
    TrailingZeros64,
    Xor32,
    ZeroExtend8,
}

/// The second opcode byte of a conditional jump.
#[derive(Clone, Copy)]
pub enum Condition {
    AboveOrEqual = 0x83,
    Zero = 0x84,
    NotZero = 0x85,
}

/// `base + (index << shift) + displacement`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Address {
    pub base: u8,
    pub index: Option<(u8, u8)>,
    pub displacement: i32,
}

impl Address {
    pub fn new(base: u8, displacement: u32) -> Address {
        Address { base, index: None, displacement: displacement as i32 }
    }
}

/// The operand of an instruction that may be in memory.
#[derive(Clone, Copy)]
pub enum Operand {
    Register(u8),
    Memory(Address),
}

impl Operand {
    /// The X and B bits of a REX prefix.
    fn get_extension_bits(self) -> u8 {
        match self {
            Operand::Register(register) => register >> 3,
            Operand::Memory(Address { base, index, .. }) => index.map_or(0, |index| index.0 >> 3 << 1) | base >> 3,
        }
    }
}

#[derive(Default)]
pub struct Assembler {
    pub bytes: Vec<u8>,
}

impl Assembler {
    /// Emits `instruction` on 256 bits, or on 32 for `MOVD`. `source` is zero if the instruction has no such operand.
    pub fn emit_vector(&mut self, instruction: Vex, register: u8, source: u8, operand: Operand) {
        let Vex(prefix, map, opcode) = instruction;
        let length = u8::from(!matches!(instruction, Vex::MOVD_LOAD | Vex::MOVD_STORE));
        let extensions = register >> 3 << 2 | operand.get_extension_bits();
        self.bytes.extend([0xc4, !extensions << 5 | map, (!source & 15) << 3 | length << 2 | prefix, opcode]);
        self.emit_operands(register, operand);
    }

    pub fn emit_integer(&mut self, instruction: Integer, register: u8, operand: Operand) {
        let (is_wide, opcode): (bool, &[u8]) = match instruction {
            Integer::Add64 => (true, &[0x03]),
            Integer::And8 => (false, &[0x22]),
            Integer::And32 => (false, &[0x23]),
            Integer::And64 => (true, &[0x23]),
            Integer::Compare32 => (false, &[0x3b]),
            Integer::LoadAddress => (true, &[0x8d]),
            Integer::Move32 => (false, &[0x8b]),
            Integer::Move64 => (true, &[0x8b]),
            Integer::MoveIfBelow32 => (false, &[0x0f, 0x42]),
            Integer::Store8 => (false, &[0x88]),
            Integer::Test64 => (true, &[0x85]),
            Integer::TrailingZeros64 => {
                self.bytes.push(0xf3);
                (true, &[0x0f, 0xbc])
            }
            Integer::Xor32 => (false, &[0x33]),
            Integer::ZeroExtend8 => (false, &[0x0f, 0xb6]),
        };
        self.bytes.push(0x40 | u8::from(is_wide) << 3 | register >> 3 << 2 | operand.get_extension_bits());
        self.bytes.extend(opcode);
        self.emit_operands(register, operand);
    }

    /// Emits the ModRM byte and what follows it. No address has `rsp` or `r12` as its base.
    fn emit_operands(&mut self, register: u8, operand: Operand) {
        let field = (register & 7) << 3;
        let Address { base, index, displacement } = match operand {
            Operand::Register(other) => return self.bytes.push(0xc0 | field | other & 7),
            Operand::Memory(address) => address,
        };
        let is_short = i8::try_from(displacement).is_ok();
        let mode = if is_short { 0x40 } else { 0x80 };
        match index {
            Some((index, shift)) => self.bytes.extend([mode | field | 4, shift << 6 | (index & 7) << 3 | base & 7]),
            None => self.bytes.push(mode | field | base & 7),
        }
        self.bytes.extend(&displacement.to_le_bytes()[..if is_short { 1 } else { 4 }]);
    }

    pub fn emit_move_immediate(&mut self, register: u8, value: u32) {
        self.bytes.extend([0x40 | register >> 3, 0xb8 | register & 7]);
        self.bytes.extend(value.to_le_bytes());
    }

    pub fn emit_shift_left(&mut self, register: u8, count: u8) {
        self.bytes.extend([0x48 | register >> 3, 0xc1, 0xe0 | register & 7, count]);
    }

    /// Saves `rbx` and `rbp`.
    pub fn emit_entry(&mut self) {
        self.bytes.extend([0x53, 0x55]);
    }

    /// Restores `rbp` and `rbx`, executes `vzeroupper`, and returns.
    pub fn emit_return(&mut self) {
        self.bytes.extend([0x5d, 0x5b, 0xc5, 0xf8, 0x77, 0xc3]);
    }

    /// Emits a jump without a target. Returns its end, for [`Assembler::set_jump_target`].
    pub fn emit_jump(&mut self, condition: Option<Condition>) -> usize {
        match condition {
            Some(condition) => self.bytes.extend([0x0f, condition as u8]),
            None => self.bytes.push(0xe9),
        }
        self.bytes.extend([0; 4]);
        self.bytes.len()
    }

    pub fn set_jump_target(&mut self, jump_end: usize, target: usize) {
        self.bytes[jump_end - 4..jump_end].copy_from_slice(&(target.wrapping_sub(jump_end) as u32).to_le_bytes());
    }

    pub fn emit_jump_to(&mut self, condition: Option<Condition>, target: usize) {
        let jump_end = self.emit_jump(condition);
        self.set_jump_target(jump_end, target);
    }
}
