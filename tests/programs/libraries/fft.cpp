// cuFFT's plans, layouts and transforms.
#include "record.h"

#include <cuda_fp16.h>
#include <cufftXt.h>

PART(basic) {
    cufftHandle plan;
    auto c = numbers<C>(12, 1), out = sevens<C>(12);
    auto z = numbers<Z>(24, 2);
    auto r = numbers<float>(12, 3), back = sevens<float>(12);
    RUN(cufftPlan1d(&plan, 6, CUFFT_C2C, 2));
    RUN(cufftExecC2C(plan, c, out, CUFFT_FORWARD), c, out);
    RUN(cufftExecC2C(plan, c, c, CUFFT_INVERSE), c);
    cudaStream_t stream = new_stream();
    RUN(cufftSetStream(plan, stream));
    CAPTURE(stream, cufftExecC2C(plan, c, out, CUFFT_INVERSE), out);
    RUN(cufftPlan3d(&plan, 2, 3, 4, CUFFT_Z2Z));
    RUN(cufftExecZ2Z(plan, z, z, CUFFT_FORWARD), z);
    RUN(cufftPlan1d(&plan, 23, CUFFT_Z2Z, 1));
    RUN(cufftExecZ2Z(plan, z, z, CUFFT_INVERSE), z);
    RUN(cufftPlan2d(&plan, 3, 4, CUFFT_R2C));
    STEP(cufftExecR2C(plan, r, out), out);
    RUN(cufftPlan2d(&plan, 3, 4, CUFFT_C2R));
    RUN(cufftExecC2R(plan, out, back), back, spoiled(out));
    RUN(cufftPlan1d(&plan, 5, CUFFT_R2C, 2));
    RUN(cufftExecR2C(plan, r, out), out);
    STEP(cufftExecR2C(plan, r, (C *)r.data), r);
    RUN(cufftPlan1d(&plan, 5, CUFFT_C2R, 2));
    RUN(cufftExecC2R(plan, (C *)r.data, r));
    for (int i : {0, 4, 6, 10}) VALUE(r.now()[i]);
    auto d = numbers<double>(12, 4);
    RUN(cufftPlan2d(&plan, 2, 4, CUFFT_D2Z));
    RUN(cufftExecD2Z(plan, d, (Z *)d.data), d);
    RUN(cufftDestroy(plan));
}

PART(layouts) {
    cufftHandle plan;
    auto c = numbers<C>(48, 1), out = sevens<C>(24);
    auto r = numbers<float>(40, 3), back = sevens<float>(20);
    int four[] = {4}, n[] = {2, 3}, in[] = {2, 4}, on[] = {2, 5}, half_[] = {2, 2};
    RUN(cufftPlanMany(&plan, 1, four, four, 3, 1, four, 1, 5, CUFFT_C2C, 3));
    RUN(cufftExecC2C(plan, c, out, CUFFT_FORWARD), out);
    RUN(cufftPlanMany(&plan, 2, n, in, 2, 17, on, 1, 11, CUFFT_C2C, 2));
    RUN(cufftExecC2C(plan, c, out, CUFFT_FORWARD), out);
    RUN(cufftPlanMany(&plan, 2, n, nullptr, 2, 17, nullptr, 3, 11, CUFFT_C2C, 2));
    RUN(cufftExecC2C(plan, c, out, CUFFT_FORWARD), out);
    RUN(cufftPlanMany(&plan, 1, four, four, 2, 9, nullptr, 2, 9, CUFFT_C2C, 2));
    RUN(cufftPlanMany(&plan, 1, four, nullptr, 2, 9, four, 2, 9, CUFFT_C2C, 2));
    RUN(cufftPlanMany(&plan, 1, four, nullptr, 0, 0, nullptr, 0, 0, CUFFT_C2C, 2));
    RUN(cufftPlanMany(&plan, 2, n, in, 1, 10, half_, 2, 9, CUFFT_R2C, 2));
    STEP(cufftExecR2C(plan, r, out), out);
    RUN(cufftPlanMany(&plan, 2, n, half_, 2, 9, in, 1, 10, CUFFT_C2R, 2));
    RUN(cufftExecC2R(plan, out, back), back);

    long long eight = 8;
    size_t size;
    auto h = numbers<__half>(16, 5);
    RUN(cufftCreate(&plan));
    RUN(cufftSetAutoAllocation(plan, 0));
    RUN(cufftXtMakePlanMany(plan, 1, &eight, nullptr, 1, 8, CUDA_C_16F, nullptr, 1, 8, CUDA_C_16F,
                            1, &size, CUDA_C_16F));
    RUN(cufftSetWorkArea(plan, scratch(size + 16)));
    RUN(cufftXtExec(plan, h, h, CUFFT_FORWARD));
    VALUE((float)h.now()[0]), VALUE((float)h.now()[5]);
}

// One GPU may be named several times.
PART(several_gpus) {
    for (auto [rank, batch] : {std::pair{1, 1}, {2, 1}, {3, 1}, {1, 3}}) {
        cufftHandle plan;
        cudaLibXtDesc *data, *ordered;
        int gpus[] = {0, 0}, n[] = {64, 33, 32}, count = batch;
        size_t sizes[2];
        for (int i = 0; i < rank; i++) count *= n[i];
        std::vector<float> host = numbers<C>(count, 1).first;
        auto show = [&](const float *values) {
            printf("    %g %g %g\n", values[2], values[67], values[n[0] - 2]);
        };
        auto show_second_gpu = [&](cudaLibXtDesc *of) {
            float values[128] = {};
            cudaMemcpy(values, of->descriptor->data[1],
                       std::min(sizeof values, of->descriptor->size[1]), cudaMemcpyDeviceToHost);
            VALUE(of->subFormat), show(values);
        };
        cufftCreate(&plan);
        RUN(cufftXtSetGPUs(plan, 2, gpus));
        RUN(cufftMakePlanMany(plan, rank, n, nullptr, 1, 0, nullptr, 1, 0, CUFFT_C2C, batch,
                              sizes));
        RUN(cufftXtMalloc(plan, &data, CUFFT_XT_FORMAT_INPLACE));
        RUN(cufftXtMalloc(plan, &ordered, CUFFT_XT_FORMAT_INPLACE));
        CHOICE(data->descriptor->size[0]), CHOICE(data->descriptor->size[1]);
        RUN(cufftXtMemcpy(plan, data, host.data(), CUFFT_COPY_HOST_TO_DEVICE));
        if (rank > 1 || batch > 1) show_second_gpu(data);
        RUN(cufftXtExecDescriptorC2C(plan, data, data, CUFFT_FORWARD));
        if (rank > 1 || batch > 1) show_second_gpu(data);
        RUN(cufftXtMemcpy(plan, host.data(), data, CUFFT_COPY_DEVICE_TO_HOST));
        show(host.data());
        if (batch == 1) {
            RUN(cufftXtMemcpy(plan, ordered, data, CUFFT_COPY_DEVICE_TO_DEVICE));
            show_second_gpu(ordered);
        }
        RUN(cufftXtFree(data));
    }
}

PART(misuse) {
    cufftHandle plan, empty;
    size_t size;
    auto c = numbers<C>(64, 1), out = sevens<C>(64);
    int n[] = {2, 2, 2, 2}, small[] = {1, 1};
    long long six = 6;
    RUN(cufftPlan1d(&plan, 0, CUFFT_C2C, 1));
    RUN(cufftPlan1d(&plan, -4, CUFFT_C2C, 1));
    RUN(cufftPlan1d(&plan, 4, CUFFT_C2C, 0));
    RUN(cufftPlan1d(&plan, 4, (cufftType)3, 1));
    RUN(cufftPlanMany(&plan, 4, n, nullptr, 1, 0, nullptr, 1, 0, CUFFT_C2C, 1));
    RUN(cufftPlanMany(&plan, 2, n, small, 1, 4, n, 1, 4, CUFFT_C2C, 1));
    RUN(cufftPlanMany(&plan, 1, n, small, 1, 4, small, 1, 4, CUFFT_C2C, 1));
    RUN(cufftPlanMany(&plan, 1, n, n, 0, 4, n, 1, 4, CUFFT_C2C, 1));
    RUN(cufftPlanMany(&plan, 1, n, n, 1, 0, n, 1, 0, CUFFT_C2C, 1));
    RUN(cufftPlanMany(&plan, 1, n, n, 1, 0, n, 1, 4, CUFFT_C2C, 2));
    RUN(cufftCreate(&empty));
    RUN(cufftExecC2C(empty, c, out, CUFFT_FORWARD));
    RUN(cufftXtMakePlanMany(empty, 1, &six, nullptr, 1, 6, CUDA_C_16F, nullptr, 1, 6, CUDA_C_16F, 1,
                            &size, CUDA_C_16F));
    RUN(cufftCreate(&empty));
    RUN(cufftXtMakePlanMany(empty, 1, &six, nullptr, 1, 6, CUDA_C_32F, nullptr, 1, 6, CUDA_C_64F, 1,
                            &size, CUDA_C_32F));
    RUN(cufftPlan1d(&plan, 8, CUFFT_C2C, 1));
    RUN(cufftExecC2C(plan, c, out, 0));

    RUN(cufftExecR2C(plan, (float *)c.data, out));
    RUN(cufftExecZ2Z(plan, (Z *)c.data, (Z *)out.data, CUFFT_FORWARD));
    RUN(cufftMakePlan1d(plan, 4, CUFFT_C2C, 1, &size));
    RUN(cufftDestroy(plan));
    RUN(cufftExecC2C(plan, c, out, CUFFT_FORWARD));
    RUN(cufftDestroy(plan));
    RUN(cufftDestroy(0));
    RUN(cufftDestroy(12345));
    RUN(cufftPlan1d(&plan, 8, CUFFT_R2C, 1));
    RUN(cufftExecR2C(plan, (float *)c.data + 1, out));
    RUN(cufftExecC2C(plan, c, out, CUFFT_FORWARD));
    for (int length : {8, 4099}) {
        cufftCreate(&plan), cufftSetAutoAllocation(plan, 0);
        cufftMakePlan1d(plan, length, CUFFT_C2C, 1, &size);
        auto all = numbers<C>(length);
        RUN(cufftExecC2C(plan, all, all, CUFFT_FORWARD));
    }
}
