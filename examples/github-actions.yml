# Checks a CMake project's CUDA tests on a runner with no GPU. Save it as
# .github/workflows/cuda.yml, and set the repository variable WARPGRIND_URL to warpgrind's git URL.
name: cuda
on: [push, pull_request]

permissions:
  contents: read
  security-events: write

jobs:
  check:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4

      - name: Install warpgrind and nvcc
        env:
          WARPGRIND_URL: ${{ vars.WARPGRIND_URL }}
        run: |
          git clone --depth 1 "$WARPGRIND_URL" "$RUNNER_TEMP/warpgrind"
          sudo make -C "$RUNNER_TEMP/warpgrind" install
          warpgrind-install-nvcc "$RUNNER_TEMP/cuda"
          echo "$RUNNER_TEMP/cuda/bin" >> "$GITHUB_PATH"

      - name: Build
        run: |
          cmake -S . -B build -DCMAKE_CUDA_ARCHITECTURES=90 -DCMAKE_CUDA_FLAGS="-g -lineinfo"
          cmake --build build -j 4

      - name: Check
        run: warpgrind --sarif=cuda.sarif --html=cuda.html --coverage=cuda.info ctest --test-dir build -j 4

      - uses: github/codeql-action/upload-sarif@v3
        if: ${{ !cancelled() && hashFiles('cuda.sarif') != '' }}
        with:
          sarif_file: cuda.sarif

      - uses: actions/upload-artifact@v4
        if: failure()
        with:
          name: warpgrind-report
          path: cuda.html
