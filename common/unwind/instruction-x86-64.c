#include "common/unwind/instruction.h"

#define MAX_INSTRUCTION_BYTES 15

/* Registers as instructions number them, then what else an operand can be. */
enum {
        RSP = 4,
        RBP = 5,
        RIP_RELATIVE = 16,
        OTHER_ADDRESS
};
enum {
        REX_B = 1,
        REX_X = 2,
        REX_R = 4,
        REX_W = 8
};
enum {
        MAP_0F = 0x100,
        MAP_0F38 = 0x200,
        MAP_0F3A = 0x300
};

typedef struct Encoding {
        unsigned opcode; /* plus its map */
        uint8_t rex;
        bool short_operand, repeats;
        unsigned extension, reg;
        unsigned base; /* the other operand */
        bool in_memory;
        int32_t displacement, immediate;
} Encoding;

/* What follows each opcode. m: a ModRM byte. b, w, e, q: an immediate of 1, 2, 3 or 8 bytes. z: one of the
 * operand's size, at most 4. B, Z: both. p: it is a prefix. x: it is invalid. */
static const char OPERANDS[] = "mmmmbzxxmmmmbzx.mmmmbzxxmmmmbzxxmmmmbzpxmmmmbzpxmmmmbzpxmmmmbzpx"
                               "pppppppppppppppp................xxxmppppzZbB....bbbbbbbbbbbbbbbb"
                               "BZxBmmmmmmmmmmmm..........x.....qqqq....bz......bbbbbbbbzzzzzzzz"
                               "BBw.xxBZe.w..bx.mmmmxxx.mmmmmmmmbbbbbbbbzzxb....p.pp..mm......mm"
                               /* After 0F. */
                               "mmmmx.....x.xm.Bmmmmmmmmmmmmmmmmmmmmxxxxmmmmmmmm......x.xxxxxxxx"
                               "mmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmBBBBmmm.mmmmmmmm"
                               "zzzzzzzzzzzzzzzzmmmmmmmmmmmmmmmm...mBmmm...mBmmmmmmmmmmmmmBmmmmm"
                               "mmBmBBBm........mmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmm";
_Static_assert(sizeof OPERANDS == MAP_0F38 + 1, "one letter for each opcode of the first two maps");

static void read_opcode(Cursor *code, Encoding *encoding) {
        uint8_t byte = cursor_u8(code);
        for (; OPERANDS[byte] == 'p'; byte = cursor_u8(code)) {
                encoding->rex = byte >> 4 == 4 ? byte : 0;
                encoding->short_operand |= byte == 0x66;
                encoding->repeats |= byte == 0xf3;
        }

        unsigned map = 0;
        if (byte == 0x0f) {
                byte = cursor_u8(code);
                map = byte == 0x38 ? MAP_0F38 : byte == 0x3a ? MAP_0F3A : MAP_0F;
                if (map != MAP_0F)
                        byte = cursor_u8(code);
        } else if (byte == 0xc5 || byte == 0xc4 || byte == 0x62) { /* the vector prefixes */
                unsigned first = cursor_u8(code);
                map = byte == 0xc5 ? MAP_0F : (MAX(first & 7, 1U)) * MAP_0F;
                cursor_skip(code, byte == 0xc5 ? 0 : byte == 0xc4 ? 1 : 2);
                byte = cursor_u8(code);
        }
        encoding->opcode = map + byte;
}

static void read_modrm(Cursor *code, Encoding *encoding) {
        unsigned modrm = cursor_u8(code), mode = modrm >> 6, base = modrm & 7;
        bool has_index_byte = mode != 3 && base == RSP, indexed = false;

        encoding->extension = modrm >> 3 & 7;
        encoding->reg = encoding->extension + (encoding->rex & REX_R ? 8 : 0);
        encoding->in_memory = mode != 3;
        if (has_index_byte) {
                unsigned index = cursor_u8(code);
                indexed = (index >> 3 & 7) != RSP || encoding->rex & REX_X;
                base = index & 7;
        }

        bool has_no_base = mode == 0 && base == RBP;
        if (indexed || has_no_base)
                encoding->base = has_index_byte ? OTHER_ADDRESS : RIP_RELATIVE;
        else
                encoding->base = base + (encoding->rex & REX_B ? 8 : 0);
        if (mode == 1)
                encoding->displacement = (int32_t) (int8_t) cursor_u8(code);
        else if (mode == 2 || has_no_base)
                encoding->displacement = (int32_t) cursor_u32(code);
}

static void read_operands(Cursor *code, Encoding *encoding) {
        unsigned opcode = encoding->opcode;
        int operands = opcode < MAP_0F38 ? OPERANDS[opcode] : opcode >> 8 == MAP_0F3A >> 8 ? 'B' : 'm';

        if (strchr("mBZ", operands))
                read_modrm(code, encoding);
        if ((opcode == 0xf6 || opcode == 0xf7) && encoding->extension < 2) /* test */
                operands = opcode == 0xf6 ? 'b' : 'z';
        if (opcode >= 0xb8 && opcode <= 0xbf && encoding->rex & REX_W) /* movabs */
                operands = 'q';

        switch (operands) {
        case 'b':
        case 'B':
                encoding->immediate = (int32_t) (int8_t) cursor_u8(code);
                return;
        case 'z':
        case 'Z':
                encoding->immediate = encoding->short_operand && !(encoding->rex & REX_W)
                                              ? (int16_t) cursor_u16(code)
                                              : (int32_t) cursor_u32(code);
                return;
        case 'w':
                return cursor_skip(code, 2);
        case 'e':
                return cursor_skip(code, 3);
        case 'q':
                return cursor_skip(code, 8);
        case 'x':
                return cursor_fail(code);
        default:
                return;
        }
}

static Instruction transfer(Flow flow, const Encoding *encoding, size_t size) {
        return (Instruction){ .flow = flow, .target = (int32_t) ((uint32_t) encoding->immediate + size) };
}

static Instruction move_register(unsigned to, unsigned from, int32_t offset) {
        bool fits = offset == (int16_t) offset;

        if (to == RSP && from == RSP)
                return (Instruction){ .sp_delta = offset };
        if (to == RSP)
                return (Instruction){ .effect = from == RBP && fits ? EFFECT_SP_FROM_FP : EFFECT_SP_UNKNOWN,
                                      .offset = (int16_t) offset };
        if (to == RBP && from == RSP && fits)
                return (Instruction){ .effect = EFFECT_FP_FROM_SP, .offset = (int16_t) offset };
        return (Instruction){ 0 };
}

static Instruction arithmetic_with_immediate(const Encoding *encoding) {
        enum {
                ADD = 0,
                SUB = 5,
                CMP = 7
        };

        if (encoding->in_memory || encoding->base != RSP || encoding->extension == CMP)
                return (Instruction){ 0 };
        if (encoding->extension == ADD)
                return (Instruction){ .sp_delta = encoding->immediate };
        if (encoding->extension == SUB && encoding->immediate != INT32_MIN)
                return (Instruction){ .sp_delta = -encoding->immediate };
        return (Instruction){ .effect = EFFECT_SP_UNKNOWN };
}

static Instruction indirect(const Encoding *encoding) {
        enum {
                CALL = 2,
                JMP = 4,
                PUSH = 6
        };
        bool imports = encoding->base == RIP_RELATIVE;

        switch (encoding->extension) {
        case CALL:
                return (Instruction){ .flow = FLOW_CALL };
        case JMP:
                return (Instruction){ .flow = imports ? FLOW_IMPORT_JUMP : FLOW_COMPUTED_JUMP };
        case PUSH:
                return (Instruction){ .sp_delta = -8, .effect = imports ? EFFECT_PUSH_IMPORT : EFFECT_NONE };
        default:
                return (Instruction){ 0 };
        }
}

static Instruction interpret(const Encoding *encoding, size_t size) {
        bool names_fp = (encoding->opcode & 7) == RBP && !(encoding->rex & REX_B);
        unsigned other_register = encoding->in_memory ? OTHER_ADDRESS : encoding->base;

        switch (encoding->opcode) {
        case 0x50 ... 0x57: /* push */
                return (Instruction){
                        .sp_delta = -8, .effect = EFFECT_SAVE, .offset = -8, .fp_word = names_fp
                };
        case 0x58 ... 0x5f: /* pop */
                return (Instruction){ .sp_delta = 8, .effect = EFFECT_RESTORE, .fp_word = names_fp };
        case 0x68:
        case 0x6a:
        case 0x9c:
                return (Instruction){ .sp_delta = -8 };
        case 0x8f:
        case 0x9d:
                return (Instruction){ .sp_delta = 8 };
        case 0xc9:
                return (Instruction){ .sp_delta = 8, .effect = EFFECT_LEAVE, .fp_word = 1 };
        case 0x81:
        case 0x83:
                return arithmetic_with_immediate(encoding);
        case 0x01: /* add, and, sub */
        case 0x21:
        case 0x29:
                return move_register(other_register, OTHER_ADDRESS, 0);
        case 0x03:
        case 0x23:
        case 0x2b:
                return move_register(encoding->reg, OTHER_ADDRESS, 0);
        case 0x89: /* mov */
                return move_register(other_register, encoding->reg, 0);
        case 0x8b:
                return move_register(encoding->reg, other_register, 0);
        case 0x8d: /* lea */
                return move_register(encoding->reg, encoding->base, encoding->displacement);
        case 0x70 ... 0x7f:
        case 0xe0 ... 0xe3:
        case MAP_0F + 0x80 ... MAP_0F + 0x8f:
                return transfer(FLOW_BRANCH, encoding, size);
        case 0xe8:
                return transfer(FLOW_CALL, encoding, size);
        case 0xe9:
        case 0xeb:
                return transfer(FLOW_JUMP, encoding, size);
        case 0xff:
                return indirect(encoding);
        case 0xc2:
        case 0xc3:
                return (Instruction){ .flow = FLOW_RETURN };
        case 0xcc: /* int3, hlt, ud2 */
        case 0xf4:
        case MAP_0F + 0x0b:
                return (Instruction){ .flow = FLOW_TRAP };
        case 0x90:
        case MAP_0F + 0x1f:
                return (Instruction){ .flow = encoding->repeats ? FLOW_NEXT : FLOW_PADDING };
        default:
                return (Instruction){ 0 };
        }
}

Instruction instruction_decode_x86_64(Cursor *code) {
        Cursor rest = *code;
        Cursor bytes = cursor_split(&rest, MIN(cursor_remaining(code), (size_t) MAX_INSTRUCTION_BYTES));
        Encoding encoding = { 0 };

        read_opcode(&bytes, &encoding);
        /* Linkers fill the room between sections with zeros, which must not swallow what follows. */
        if (encoding.opcode == 0 && bytes.position == 1 && cursor_remaining(&bytes) > 0) {
                Cursor next = bytes;
                if (cursor_u8(&next) == 0 || cursor_offset(&bytes) % 4 == 0) {
                        cursor_skip(code, 1);
                        return (Instruction){ .size = 1, .flow = FLOW_TRAP };
                }
        }
        read_operands(&bytes, &encoding);

        Instruction instruction =
                bytes.failed ? (Instruction){ .flow = FLOW_INVALID } : interpret(&encoding, bytes.position);
        instruction.size = bytes.failed ? 1 : (uint8_t) bytes.position;
        cursor_skip(code, instruction.size);
        return instruction;
}
