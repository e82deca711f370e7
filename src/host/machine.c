// A fault gives the first byte of an access. Its width is decoded for the instructions that
// compilers and the C library commonly use on memory; any other counts as one byte, which may hide
// a race but cannot invent one.
#include "host/machine.h"

#ifdef __x86_64__
enum { PAGE_FAULT_WRITE = 2, TRAP_FLAG = 0x100, DIRECTION_FLAG = 0x400 };

// Numbered as the `pp` field of a VEX prefix.
typedef enum OpcodePrefix { PREFIX_NONE, PREFIX_66, PREFIX_F3, PREFIX_F2 } OpcodePrefix;

typedef struct Encoding {
    OpcodePrefix prefix;
    bool wide, masked;
    u32 map; // 0 for one-byte opcodes, 1 after 0F, 2 after 0F 38, 3 after 0F 3A
    u32 vector_bytes;
    u8 opcode;
} Encoding;

static Encoding decode_instruction(const u8 *code) {
    Encoding found = {.vector_bytes = 16};
    for (;; code++) {
        if (*code == 0x66)
            found.prefix = found.prefix ? found.prefix : PREFIX_66;
        else if (*code == 0xf3 || *code == 0xf2)
            found.prefix = *code == 0xf3 ? PREFIX_F3 : PREFIX_F2;
        else if (*code != 0xf0 && *code != 0x2e && *code != 0x3e)
            break;
    }
    if (*code >> 4 == 4) found.wide = *code++ & 8; // REX
    if (*code == 0xc5) {                           // VEX in two bytes
        found = (Encoding){code[1] & 3, false, false, 1, code[1] & 4 ? 32 : 16, code[2]};
    } else if (*code == 0xc4) { // in three
        found = (Encoding){code[2] & 3,  code[2] >> 7,          false,
                           code[1] & 31, code[2] & 4 ? 32 : 16, code[3]};
    } else if (*code == 0x62) { // EVEX; a broadcast counts as a mask
        found = (Encoding){
            code[2] & 3, code[2] >> 7, code[3] & 0x17, code[1] & 7, 16U << (code[3] >> 5 & 3),
            code[4]};
    } else if (*code == 0x0f) {
        found.map = code[1] == 0x38 ? 2 : code[1] == 0x3a ? 3 : 1;
        found.opcode = code[found.map == 1 ? 1 : 2];
    } else {
        found.opcode = *code;
    }
    return found;
}

// These give 0 for an instruction that they do not know.
static u32 integer_width(Encoding code) {
    u32 full = code.wide ? 8 : code.prefix == PREFIX_66 ? 2 : 4;
    switch (code.opcode) {
    case 0x00 ... 0x3b: // add, or, adc, sbb, and, sub, xor, cmp
    case 0x80 ... 0x8b: // the same with a constant; test, xchg, mov
    case 0xc6 ... 0xc7:
    case 0xf6 ... 0xf7: return code.opcode & 1 ? full : 1;
    case 0x63: return MIN(full, 4); // movsxd
    case 0x69:
    case 0x6b: return full; // imul
    default: return 0;
    }
}

static u32 extended_width(Encoding code) {
    u32 floats = code.prefix == PREFIX_F3 ? 4 : code.prefix == PREFIX_F2 ? 8 : code.vector_bytes;
    switch (code.opcode) {
    case 0x10 ... 0x11: // movups, movss and their kin
    case 0x28 ... 0x29:
    case 0x2b:
    case 0x58 ... 0x59: // add, mul
    case 0x5c ... 0x5f: // sub, min, div, max
        return floats;
    case 0x2c ... 0x2d: // conversions of one float
    case 0x5a: return code.prefix >= PREFIX_F3 ? floats : 0;
    case 0x2e ... 0x2f: return code.prefix == PREFIX_66 ? 8 : 4; // comparisons
    case 0x6f:
    case 0x7f:
    case 0xe7: return code.prefix ? code.vector_bytes : 8; // movdqu and its kin
    case 0x2a:
    case 0x6e:
    case 0x7e: return code.wide || (code.opcode == 0x7e && code.prefix == PREFIX_F3) ? 8 : 4;
    case 0xd6: return 8; // movq
    case 0xb6:
    case 0xbe: return 1; // movzx, movsx
    case 0xb7:
    case 0xbf: return 2;
    default: return 0;
    }
}

static u32 width_of(Encoding code) {
    return code.masked || code.map > 1 ? 0 : code.map ? extended_width(code) : integer_width(code);
}

// pcmpeqb, pminub, vpcmpb and pcmpistri, with which strlen and its kin look for a byte.
static bool is_search(Encoding code) {
    if (code.map == 1) return code.opcode == 0x74 || code.opcode == 0xda;
    return code.map == 3 && ((code.opcode | 1) == 0x3f || (code.opcode | 3) == 0x63);
}

// rep movs and rep stos.
static bool is_repeated(Encoding code) {
    return !code.map && code.prefix == PREFIX_F3 &&
           ((code.opcode | 1) == 0xa5 || (code.opcode | 1) == 0xab);
}

MemoryFault machine_read_fault(const siginfo_t *info, const ucontext_t *context) {
    const greg_t *registers = context->uc_mcontext.gregs;
    bool writes = registers[REG_ERR] & PAGE_FAULT_WRITE;
    MemoryFault fault = {
        .access = {(uintptr_t)info->si_addr, 1, writes ? TOUCH_WRITE : TOUCH_READ, .faulted = true},
        .instruction = (u64)registers[REG_RIP]};
    HostAccess *access = &fault.access;
    if (access->address - fault.instruction < 16) return fault; // the code itself is out of reach
    Encoding code = decode_instruction(memory_pointer(fault.instruction));
    fault.is_atomic =
        *memory_pointer(fault.instruction) == 0xf0 || (!code.map && code.opcode == 0x87);
    fault.sweeps = is_search(code) || is_repeated(code);
    if (is_repeated(code) && !(registers[REG_EFL] & DIRECTION_FLAG)) {
        u64 element = !(code.opcode & 1) ? 1 : code.wide ? 8 : 2; // 2 or 4
        u64 end = (u64)registers[writes ? REG_RDI : REG_RSI] + (u64)registers[REG_RCX] * element;
        access->size = MAX(end, access->address + 1) - access->address;
    } else if (width_of(code)) {
        access->is_scalar = width_of(code) <= 8;
        // An access that comes in from the page before faults at the first byte of this one.
        if (access->address % PAGE_BYTES) access->size = width_of(code);
    }
    return fault;
}

bool machine_set_stepping(ucontext_t *context, bool stepping) {
    greg_t *flags = &context->uc_mcontext.gregs[REG_EFL], before = *flags;
    *flags = stepping ? before | TRAP_FLAG : before & ~TRAP_FLAG;
    return *flags != before;
}

bool machine_can_step(void) { return true; }
#else
// A write conflicts with whatever the page was protected for.
MemoryFault machine_read_fault(const siginfo_t *info, const ucontext_t *context) {
    (void)context;
    return (MemoryFault){.access = {(uintptr_t)info->si_addr, 1, TOUCH_WRITE, .faulted = true}};
}

bool machine_set_stepping(ucontext_t *context, bool stepping) {
    (void)context, (void)stepping;
    return false;
}

bool machine_can_step(void) { return false; }
#endif
