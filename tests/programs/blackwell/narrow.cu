// The forms of mma.sync that sm_120 adds, against a product on the host.
// nvcc: -gencode arch=compute_120a,code=compute_120a
#include "formats.h"

enum Form { MIXED, MXF8, MXF4, NVF4, SPARSE_NVF4, FORMS };

struct Registers {
    unsigned a[4], b[4], metadata, scales[2];
    float d[4];
};

#define MMA(name, b_words, rest)                                                                   \
    asm volatile("mma" name " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {" b_words                       \
                 "}, {%0, %1, %2, %3}" rest ";"                                                    \
                 : "+f"(r.d[0]), "+f"(r.d[1]), "+f"(r.d[2]), "+f"(r.d[3])                          \
                 : "r"(r.a[0]), "r"(r.a[1]), "r"(r.a[2]), "r"(r.a[3]), "r"(r.b[0]), "r"(r.b[1]),   \
                   "r"(r.b[2]), "r"(r.b[3]), "r"(r.metadata), "r"(r.scales[0]), "r"(r.scales[1]))
#define SCALES(byte) ", %13, {" #byte ", 1}, %14, {" #byte ", 2}"

__global__ void multiply(Form form, Registers *all) {
    Registers r = all[threadIdx.x];
    if (form == MIXED)
        MMA(".sync.aligned.m16n8k32.row.col.kind::f8f6f4.f32.e2m1.e3m2.f32", "%8, %9", "");
    if (form == MXF8)
        MMA(".sync.aligned.m16n8k32.row.col.kind::mxf8f6f4.block_scale.f32.e2m3.e5m2.f32.ue8m0",
            "%8, %9", SCALES(3));
    if (form == MXF4)
        MMA(".sync.aligned.m16n8k64.row.col.kind::mxf4.block_scale.f32.e2m1.e2m1.f32.ue8m0",
            "%8, %9", SCALES(2));
    if (form == NVF4)
        MMA(".sync.aligned.m16n8k64.row.col.kind::mxf4nvf4.block_scale.scale_vec::4X.f32.e2m1.e2m1."
            "f32.ue4m3",
            "%8, %9", SCALES(0));
    if (form == SPARSE_NVF4)
        MMA(".sp::ordered_metadata.sync.aligned.m16n8k128.row.col.kind::mxf4nvf4.block_scale.scale_"
            "vec::4X.f32.e2m1.e2m1.f32.ue4m3",
            "%8, %9, %10, %11", ", %12, 0" SCALES(0));
    all[threadIdx.x] = r;
}

static void check(Form form, bool exact) {
    static const Type types[FORMS][2] = {
        {E2M1, E3M2}, {E2M3, E5M2}, {E2M1, E2M1}, {E2M1, E2M1}, {E2M1, E2M1}};
    bool sparse = form == SPARSE_NVF4;
    int width = form < MXF4 ? 8 : 4, each = 32 / width, count = form >= NVF4 ? 4 : form;
    Type scale_type = form >= NVF4 ? UE4M3 : UE8M0;
    Factor a(types[form][0], 16, 8 * each << sparse, sparse, count, scale_type, exact);
    Factor b(types[form][1], 8, 8 * each << sparse, false, count, scale_type, exact);
    std::vector<Registers> lanes(32);
    for (int t = 0; t < 32; t++) {
        Registers &r = lanes[t];
        for (int i = 0; i < 4; i++) {
            r.a[i] = a.word(t / 4 + i % 2 * 8, (i / 2 * 4 + t % 4) * each, width);
            if (i < 2 || sparse) r.b[i] = b.word(t / 4, (i * 4 + t % 4) * each, width);
            r.d[i] = t - i;
        }
        for (int i = 0; sparse && i < 8; i++)
            r.metadata |= a.codes[(t / 4 + t % 2 * 8) * 16 + t / 2 % 2 * 8 + i] << i * 4;
        if (t % 4 >= 2) r.scales[0] = a.scale_word(t / 4 + t % 2 * 8, 4 - count);
        if (t % 4 == 2) r.scales[1] = b.scale_word(t / 4, 4 - count);
    }
    Registers *device = uploaded(lanes);
    multiply<<<1, 32>>>(form, device);
    lanes = downloaded(device, 32);
    if (!exact) printf("form %d: %08x\n", form, digest(lanes));
    for (int t = 0; exact && t < 32; t++)
        for (int i = 0; i < 4; i++)
            CHECK(lanes[t].d[i] == dot(a, t / 4 + i / 2 * 8, b, t % 4 * 2 + i % 2) + t - i);
}

OK(exact) {
    for (int form = 0; form < FORMS; form++) check((Form)form, true);
}

// output: narrow.modelled.txt
OK(rounding) {
    for (int form = 0; form < FORMS; form++) check((Form)form, false);
}
