// Each form of tcgen05.mma, tcgen05.cp and tcgen05.shift, against the same on the host. A kernel is
// given all of its shared and tensor memory, runs one instruction, and returns the tensor memory.
// nvcc: -gencode arch=compute_100a,code=compute_100a
#include "formats.h"

enum { SHARED_BYTES = 40 << 10, B_START = 16 << 10, LANES = 128, COLUMNS = 512 };
enum { A_COLUMN = 256, METADATA_COLUMN = 272, SCALE_COLUMN = 288 };

enum Opcode {
    MMA_F16,
    MMA_TF32,
    MMA_I8,
    MMA_F8,
    MMA_MXF8,
    MMA_MXF4,
    MMA_NVF4,
    SCALED_SUMS,
    STATIONARY,
    SHIFTING_A,
    SHIFT,
    COPY_128X256,
    COPY_4X256,
    COPY_02_13,
    COPY_01_23,
    COPY_X4,
    COPY_B4,
    COPY_B6
};

struct Operands {
    Opcode opcode;
    bool sparse, a_in_tmem;
    unsigned form, lane, kept[8];
    uint64_t a, b, zero_columns;
};

#define ISSUE(text)                                                                                \
    asm volatile("{ .reg .pred p; setp.eq.b32 p, 0, 0; tcgen05." text "; }"                        \
                 :                                                                                 \
                 : "n"(GROUP), "r"(d), "l"(o.a), "r"(d + A_COLUMN), "l"(o.b),                      \
                   "r"(d + METADATA_COLUMN), "r"(o.form), "r"(d + SCALE_COLUMN),                   \
                   "r"(d + SCALE_COLUMN + 8), "l"(o.zero_columns), "r"(o.kept[0]), "r"(o.kept[1]), \
                   "r"(o.kept[2]), "r"(o.kept[3])                                                  \
                 : "memory")
#define MMA(kind, rest)                                                                            \
    (o.sparse                                                                                      \
         ? [&] { ISSUE("mma.sp.cta_group::%0.kind::" kind " [%1], %2, %4, [%5], %6, " rest); }()   \
     : o.a_in_tmem                                                                                 \
         ? [&] { ISSUE("mma.cta_group::%0.kind::" kind " [%1], [%3], %4, %6, " rest); }()          \
         : [&] { ISSUE("mma.cta_group::%0.kind::" kind " [%1], %2, %4, %6, " rest); }())
#define COPY(shape) ISSUE("cp.cta_group::%0." shape " [%1], %2")

template <int GROUP> __device__ void issue(const Operands &o, unsigned d) {
    switch (o.opcode) {
    case MMA_F16: MMA("f16", "p"); break;
    case MMA_TF32: MMA("tf32", "p"); break;
    case MMA_I8: MMA("i8", "p"); break;
    case MMA_F8: MMA("f8f6f4", "p"); break;
    case MMA_MXF8: MMA("mxf8f6f4.block_scale", "[%7], [%8], p"); break;
    case MMA_MXF4: MMA("mxf4.block_scale", "[%7], [%8], p"); break;
    case MMA_NVF4: MMA("mxf4nvf4.block_scale.block16", "[%7], [%8], p"); break;
    case SHIFTING_A: ISSUE("mma.cta_group::%0.kind::f16.ashift [%1], [%3], %4, %6, p"); break;
    case SHIFT: ISSUE("shift.cta_group::%0.down [%3]"); break;
    case COPY_128X256: COPY("128x256b"); break;
    case COPY_4X256: COPY("4x256b"); break;
    case COPY_02_13: COPY("64x128b.warpx2::02_13"); break;
    case COPY_01_23: COPY("64x128b.warpx2::01_23"); break;
    case COPY_X4: COPY("32x128b.warpx4"); break;
    case COPY_B4: COPY("128x128b.b8x16.b4x16_p64"); break;
    case COPY_B6: COPY("128x128b.b8x16.b6x16_p32"); break;
    default: break;
    }
    if constexpr (GROUP == 1) {
        if (o.opcode == SCALED_SUMS) MMA("f16", "{%10, %11, %12, %13}, p, 2");
        if (o.opcode == STATIONARY) ISSUE("mma.ws.cta_group::1.kind::f16 [%1], %2, %4, %6, p, %9");
    }
}

template <int GROUP>
__global__ void __cluster_dims__(GROUP) run(Operands o, const uint4 *image, unsigned *words) {
    __shared__ alignas(1024) uint4 bytes[SHARED_BYTES / 16];
    __shared__ Barrier done;
    __shared__ unsigned base;
    for (int i = threadIdx.x; i < SHARED_BYTES / 16; i += LANES)
        bytes[i] = image[blockIdx.x * SHARED_BYTES / 16 + i];
    PTX("fence.proxy.async;");
    if (threadIdx.x == 0) done.init(1);
    tensor_sync<GROUP>();
    if (threadIdx.x < 32) allocate<GROUP>(&base, COLUMNS);
    tensor_sync<GROUP>();
    words += blockIdx.x * LANES * COLUMNS + threadIdx.x;
    for (int i = 0; i < COLUMNS; i++) store(base + own_lanes() + i, words[i * LANES]);
    wait_for_stores();
    tensor_sync<GROUP>();
    if (threadIdx.x == 0 && blockIdx.x == 0) {
        o.a += shared_address(bytes) / 16;
        o.b += shared_address(bytes) / 16 + B_START / 16;
        issue<GROUP>(o, base + (o.lane << 16));
        done.commit<GROUP>();
    }
    done.wait(0);
    fence_after();
    for (int i = 0; i < COLUMNS; i++) words[i * LANES] = load(base + own_lanes() + i);
    wait_for_loads();
    tensor_sync<GROUP>();
    if (threadIdx.x < 32) release<GROUP>(base, COLUMNS);
}

struct Memory {
    std::vector<unsigned char> shared = std::vector<unsigned char>(2 * SHARED_BYTES);
    std::vector<unsigned> tensor = std::vector<unsigned>(2 * LANES * COLUMNS);

    unsigned &word(int block, int lane, int column) {
        return tensor[(block * COLUMNS + column) * LANES + lane];
    }
    Memory after(const Operands &operands, bool pair) const {
        unsigned *words = uploaded(tensor);
        const uint4 *image = (const uint4 *)uploaded(shared);
        (pair ? run<2> : run<1>)<<<1 + pair, LANES>>>(operands, image, words);
        return {shared, downloaded(words, tensor.size())};
    }
};

struct Case {
    Opcode opcode;
    Type a, b;
    int m = 128, n = 32;
    bool pair = false, sparse = false, a_in_tmem = false, transposed = false, half_sums = false;
    int swizzle = 0, lane = 0; // the first is in bytes
    bool exact = true;

    bool scales() const { return opcode >= MMA_MXF8 && opcode <= MMA_NVF4; }
    int scale_count() const { return scales() ? 1 << (opcode - MMA_MXF8) : 0; }
    int width() const {
        return opcode == MMA_MXF4 || opcode == MMA_NVF4 ? 4 : std::max(bits_of(a), 8);
    }
    int rows() const { return m >> pair; }
    bool is_half() const { return rows() == 64 && opcode != STATIONARY && (!pair || sparse); }
    int parts() const { return is_half() ? 1 : LANES / rows(); }
    int lane_of(int row, int part) const {
        return is_half() ? row / 16 * 32 + row % 16 + lane : part * rows() + row;
    }
};

// PTX ISA, "Canonical Layouts". A matrix is lines of bytes, along its depth unless it is
// transposed.
static uint64_t put_matrix(unsigned char *to, const Case &c, const Factor &factor, int first,
                           int rows) {
    int width = c.width(), run = c.swizzle ? c.swizzle : 16,
        atom = width == 32 && c.transposed ? 32 : 16;
    int lines = c.transposed ? factor.depth : rows, group = atom == 32 ? 4 : 8;
    int bits = width == 8 ? bits_of(factor.type) : width;
    for (int row = 0; row < rows; row++) {
        for (int k = 0; k < factor.depth; k++) {
            int line = c.transposed ? k : row, index = c.transposed ? row : k, each = 128 / width;
            int unit = index / each * 16, at = unit / run * lines * run + line * run + unit % run;
            at ^= at / 128 * atom & (run - atom);
            for (int i = 0, bit = index % each * bits; i < bits; i++, bit++)
                to[at + bit / 8] |= (factor.bits[(first + row) * factor.depth + k] >> i & 1)
                                    << bit % 8;
        }
    }
    int mode = atom == 32 ? 1 : c.swizzle == 128 ? 2 : c.swizzle == 64 ? 4 : c.swizzle ? 6 : 0;
    return c.transposed && !c.swizzle ? descriptor(group * run, lines * run)
                                      : descriptor(lines * run, group * run, mode);
}

static unsigned form_of(const Case &c) {
    static const unsigned codes[] = {0, 1, 2, 0, 1, 0, 1, 3, 4, 5};
    unsigned form = c.width() == 4 ? 1 << 7 | 1 << 10 : codes[c.a] << 7 | codes[c.b] << 10;
    form |= c.sparse << 2 | c.transposed * 3 << 15 | c.n / 8 << 17 | c.m / 16 << 24;
    if (!c.scales()) return form | (c.opcode == MMA_I8 ? 2 : !c.half_sums) << 4;
    unsigned first = 4 - c.scale_count();
    return form | first << 4 | first << 29 | (c.opcode != MMA_NVF4) << 23;
}

// What the lanes of one part hold of a row of A.
static void put_row(Memory &memory, const Case &c, const Factor &a, int block, int row, int part) {
    int lane = c.lane_of(row, part), whole = block * c.rows() + row, width = c.width();
    for (int i = 0; c.a_in_tmem && i < 8; i++)
        memory.word(block, lane, A_COLUMN + i) = a.word(whole, i * 32 / width, width);
    for (int i = 0, count = a.codes.size() / c.m; i < count; i++) {
        unsigned code = a.codes[whole * count + i];
        if (width < 16)
            memory.word(block, lane, METADATA_COLUMN + i / 8) |= code << i % 8 * 4;
        else
            memory.word(block, (lane & ~8) + i / 4 * 8, METADATA_COLUMN) |=
                code << ((lane & 8) * 2 + i % 4 * 4);
    }
}

static void put_scales(Memory &memory, const Case &c, const Factor &a, const Factor &b, int block) {
    int first = 4 - c.scale_count(), columns = c.n / c.parts();
    for (int quarter = 0; quarter < LANES; quarter += 32) {
        for (int row = 0; row < c.rows(); row++)
            memory.word(block, quarter + row % 32, SCALE_COLUMN + row / 32) =
                a.scale_word(block * c.rows() + row, first);
        for (int i = 0; i < columns; i++)
            memory.word(block, quarter + i % 32, SCALE_COLUMN + 8 + i / 32) =
                b.scale_word(quarter / c.rows() * columns + i, first);
    }
}

static unsigned sum_bits(const Case &c, double value) {
    if (c.opcode == MMA_I8) return (int)value;
    if (c.half_sums) return __half_as_ushort(__double2half(value));
    float narrow = value + 0.0;
    return *(unsigned *)&narrow;
}

static void shift_rows(Memory &memory, int block) {
    for (int lane = 0; lane < LANES; lane++)
        for (int i = A_COLUMN; lane % 32 < 31 && i < A_COLUMN + 8; i++)
            memory.word(block, lane, i) = memory.word(block, lane + 1, i);
}

// The masked product starts at column 2 of B, and of each part's columns zeroes 3 after every 4.
const uint64_t ZERO_COLUMNS = 1ULL << 39 | 2ULL << 40 | 3ULL << 48 | 2ULL << 56;

static void check(const Case &c) {
    int depth = 256 / c.width() << c.sparse, columns = c.n / c.parts(),
        skip = c.opcode == STATIONARY ? 2 : 0;
    Type scale_type = c.opcode == MMA_NVF4 ? UE4M3 : UE8M0;
    Factor a(c.a, c.m, depth, c.sparse, c.scale_count(), scale_type, c.exact);
    Factor b(c.b, c.n + 8, depth, false, c.scale_count(), scale_type, c.exact);
    Operands o = {c.opcode, c.sparse, c.a_in_tmem, form_of(c),  (unsigned)c.lane,
                  {},       0,        0,           ZERO_COLUMNS};
    if (c.opcode == SCALED_SUMS) o.kept[1] = 0x80000003;
    Memory before;
    for (int block = 0; block <= c.pair; block++) {
        unsigned char *shared = &before.shared[block * SHARED_BYTES];
        o.a = put_matrix(shared, c, a, block * c.rows(), c.rows());
        o.b = put_matrix(shared + B_START, c, b, block * c.n / 2, (c.n >> c.pair) + skip * 4);
        if (c.scales()) put_scales(before, c, a, b, block);
        for (int part = 0; part < c.parts(); part++)
            for (int row = 0; row < c.rows(); row++) put_row(before, c, a, block, row, part);
    }
    Memory wanted = before;
    for (int row = 0; row < c.m; row++) {
        for (int column = 0; column < c.n; column++) {
            int block = row / c.rows(), lane = c.lane_of(row % c.rows(), column / columns);
            double old = (int)(next_random() % 64) - 32, sum = dot(a, row, b, column + skip);
            if (skip && column % columns % 7 >= 4) sum = 0;
            sum = o.kept[lane / 32] >> lane % 32 & 1
                      ? old
                      : sum + old / (c.opcode == SCALED_SUMS ? 4 : 1);
            before.word(block, lane, column % columns) = sum_bits(c, old);
            wanted.word(block, lane, column % columns) = sum_bits(c, sum);
        }
    }
    for (int block = 0; c.opcode == SHIFTING_A && block <= c.pair; block++)
        shift_rows(wanted, block);
    Memory got = before.after(o, c.pair);
    if (!c.exact)
        printf("kind %d, types %d and %d: %08x\n", c.opcode, c.a, c.b, digest(got.tensor));
    CHECK(!c.exact || got.tensor == wanted.tensor);
}

static const Case kinds[] = {
    {MMA_F16, F16, F16},    {MMA_F16, BF16, BF16},  {MMA_TF32, TF32, TF32},
    {MMA_I8, S8, U8},       {MMA_F8, E4M3, E5M2},   {MMA_F8, E2M1, E3M2},
    {MMA_MXF8, E2M3, E4M3}, {MMA_MXF4, E2M1, E2M1}, {MMA_NVF4, E2M1, E2M1}};

template <class Change> static void check_kinds(Change change) {
    for (Case c : kinds)
        if (change(c)) check(c);
}

OK(dense) {
    check_kinds([](Case &c) { return c.swizzle = 128; });
}
OK(sparse) {
    check_kinds([](Case &c) { return c.sparse = true; });
}
OK(a_in_tensor_memory) {
    check_kinds([](Case &c) { return c.a_in_tmem = true; });
}
OK(transposed) {
    check_kinds([](Case &c) { return c.swizzle = 128, c.n = 128, c.transposed = c.width() > 4; });
}

OK(swizzles) {
    for (int i = 0; i < 6; i++)
        check({.opcode = MMA_F16,
               .a = F16,
               .b = F16,
               .n = 64,
               .transposed = i >= 3,
               .swizzle = i % 3 * 32});
}

OK(layouts) {
    check({.opcode = MMA_F16, .a = F16, .b = F16, .n = 256, .half_sums = true});
    for (int lane : {0, 16}) {
        check({.opcode = MMA_F16,
               .a = F16,
               .b = F16,
               .m = 64,
               .n = 8,
               .a_in_tmem = true,
               .lane = lane});
        check({.opcode = MMA_F16, .a = F16, .b = F16, .pair = true, .sparse = true, .lane = lane});
    }
    for (int m : {128, 256}) {
        check({.opcode = MMA_F16, .a = F16, .b = F16, .m = m, .pair = true, .a_in_tmem = true});
        check({.opcode = MMA_NVF4, .a = E2M1, .b = E2M1, .m = m, .n = 128, .pair = true});
    }
    for (int m : {32, 64, 128}) check({.opcode = STATIONARY, .a = F16, .b = F16, .m = m, .n = 64});
    check({.opcode = SCALED_SUMS, .a = F16, .b = F16});
    check({.opcode = SHIFTING_A, .a = F16, .b = F16, .a_in_tmem = true});
}

// output: products.modelled.txt
OK(rounding) {
    check_kinds([](Case &c) { return !(c.exact = false); });
}

// Each lane's row of shared memory, or -1 if it gets none.
static int copied_row(Opcode opcode, int lane) {
    switch (opcode) {
    case COPY_4X256: return lane % 32 == 31 ? lane / 32 : -1;
    case COPY_02_13: return lane % 64;
    case COPY_01_23: return lane / 64 * 32 + lane % 32;
    case COPY_X4: return lane % 32;
    default: return lane;
    }
}

OK(copies) {
    for (int i = SHIFT; i <= COPY_B6; i++) {
        Operands o = {.opcode = (Opcode)i, .lane = i == COPY_4X256 ? 31U : 0};
        Type type = i == COPY_B4 ? E2M1 : i == COPY_B6 ? E3M2 : U8;
        Memory before;
        for (unsigned &word : before.tensor) word = next_random();
        Memory wanted = before;
        for (int block = 0; block < 2; block++) {
            Factor rows(type, LANES, 32, false, 0, UE8M0, false);
            o.a = put_matrix(&before.shared[block * SHARED_BYTES], {MMA_F8, type, type}, rows, 0,
                             LANES);
            if (i == SHIFT) shift_rows(wanted, block);
            for (int lane = 0; i != SHIFT && lane < LANES; lane++)
                for (int c = 0, row = copied_row(o.opcode, lane);
                     row >= 0 && c < (i <= COPY_4X256 ? 8 : 4); c++)
                    wanted.word(block, lane, c) = rows.word(row, c * 4, 8);
        }
        CHECK(before.after(o, true).tensor == wanted.tensor);
    }
}

enum Shape { LANES_64, LANES_128, LANES_256, TWICE, HALVES, STORED, SHAPES };

#define MOVE(shape, split)                                                                         \
    asm volatile("tcgen05.ld.sync.aligned." shape ".b32 {%0, %1, %2, %3}, [%4]" split ";"          \
                 "tcgen05.wait::ld.sync.aligned;"                                                  \
                 : "=r"(r.x), "=r"(r.y), "=r"(r.z), "=r"(r.w)                                      \
                 : "r"(base + (16 << 16)))

// Each word holds its own lane and column.
__global__ void load_shapes(uint4 *out) {
    __shared__ unsigned base;
    allocate(&base, 32);
    for (int i = 0; i < 32; i++) store(base + i, threadIdx.x << 8 | i);
    wait_for_stores();
    uint4 r;
    MOVE("16x64b.x4", "");
    out[LANES_64 * 32 + threadIdx.x] = r;
    MOVE("16x128b.x2", "");
    out[LANES_128 * 32 + threadIdx.x] = r;
    MOVE("16x256b.x1", "");
    out[LANES_256 * 32 + threadIdx.x] = r;
    MOVE("16x32bx2.x4", ", 20");
    out[TWICE * 32 + threadIdx.x] = r;
    MOVE("16x64b.x4.pack::16b", "");
    out[HALVES * 32 + threadIdx.x] = r;
    asm volatile("tcgen05.st.sync.aligned.16x64b.x4.unpack::16b.b32 [%4], {%0, %1, %2, %3};"
                 :
                 : "r"(r.x), "r"(r.y), "r"(r.z), "r"(r.w), "r"(base));
    wait_for_stores();
    out[STORED * 32 + threadIdx.x].x = load(base + 5) & 0xffff;
    wait_for_loads();
    release(base, 32);
}

OK(load_shapes) {
    unsigned *out = filled<unsigned>(SHAPES * 128);
    load_shapes<<<1, 32>>>((uint4 *)out);
    auto got = downloaded(out, SHAPES * 128);
    auto cell = [](int lane, int column) { return (unsigned)(16 + lane) << 8 | column; };
    for (int t = 0; t < 32; t++) {
        for (int i = 0; i < 4; i++) {
            const unsigned *word = &got[t * 4 + i];
            int lane = t / 4 + t % 2 * 8, column = i * 2 + t / 2 % 2;
            CHECK(word[LANES_64 * 128] == cell(lane, column));
            CHECK(word[LANES_128 * 128] == cell(t / 4 + i % 2 * 8, i / 2 * 4 + t % 4));
            CHECK(word[LANES_256 * 128] == cell(t / 4 + i / 2 * 8, t % 4 * 2 + i % 2));
            CHECK(word[TWICE * 128] == cell(t % 16, t / 16 * 20 + i));
            CHECK(word[HALVES * 128] ==
                  (cell(lane, 2 * column) | cell(lane, 2 * column + 1) << 16));
        }
        CHECK(got[STORED * 128 + t * 4] == cell(t % 16, 5));
    }
}
