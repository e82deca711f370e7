# CMake does the work. tools/prepare installs what is missing, and says so.
BUILD ?= build
PREFIX ?= /usr/local
JOBS ?= $(shell nproc)

.PHONY: all demo test bench lint install package clean

all:
	@tools/prepare build
	@test -f $(BUILD)/build.ninja -o -f $(BUILD)/Makefile || cmake -S . -B $(BUILD) -G Ninja
	@cmake --build $(BUILD) -j $(JOBS) --target product
	@test ! -d .tools/cuda || ln -sfn "$(CURDIR)/.tools/cuda" $(BUILD)/cuda

demo:
	@tools/prepare build demo
	@$(MAKE) --no-print-directory all
	@printf '\n$$ %s\n' '$(BUILD)/bin/warpgrind examples/stencil.cu'
	@$(BUILD)/bin/warpgrind examples/stencil.cu; test $$? = 66

test:
	@tools/prepare build test
	@$(MAKE) --no-print-directory all
	@cmake --build $(BUILD) -j $(JOBS)
	ctest --test-dir $(BUILD) -j $(JOBS) --output-on-failure --no-tests=error

bench:
	@tools/prepare build demo
	@$(MAKE) --no-print-directory all
	WARPGRIND_BUILD=$(BUILD) bench/run.py slowdowns
	WARPGRIND_BUILD=$(BUILD) bench/run.py overheads

lint: all
	@tools/prepare lint
	tools/lint $(BUILD)

install: all
	cmake --install $(BUILD) --prefix "$(PREFIX)"

package: all
	@tools/prepare package
	cpack --config $(BUILD)/CPackConfig.cmake -B dist
	packaging/wheel_backend.py $(BUILD) dist

clean:
	rm -rf $(BUILD) dist
