// Integer names, small macros and heap allocation, used everywhere.
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef int8_t i8;
typedef int16_t i16;
typedef int32_t i32;
typedef int64_t i64;

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define LIKELY(x) __builtin_expect(!!(x), 1)
#define UNLIKELY(x) __builtin_expect(!!(x), 0)
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define COLD __attribute__((cold, noinline))
#define PRINTF_LIKE(text, first) __attribute__((format(printf, text, first)))

static inline u64 align_up(u64 value, u64 alignment) {
    return (value + alignment - 1) / alignment * alignment;
}

static inline u64 divide_up(u64 value, u64 divisor) { return (value + divisor - 1) / divisor; }

// The product of the three sizes of a grid, a block or a cluster. It saturates.
static inline u64 volume(const u32 sizes[3]) {
    u64 product;
    return __builtin_mul_overflow((u64)sizes[0] * sizes[1], sizes[2], &product) ? UINT64_MAX
                                                                                : product;
}

// Folds `value` into a running hash.
static inline u64 hash_mix(u64 hash, u64 value) {
    u64 x = (hash ^ value) + 0x9e3779b97f4a7c15U + (hash << 7);
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9U;
    x = (x ^ (x >> 27)) * 0x94d049bb133111ebU;
    return x ^ (x >> 31);
}

u64 hash_bytes(const void *bytes, size_t size);

enum { EXIT_INCOMPLETE = 125 }; // the exit status of a check that could not be completed

// Ends the process with that status, since warpgrind itself has no more memory. It first calls the
// handler, which must not allocate, and may end the process itself.
_Noreturn void out_of_memory(void);
void on_out_of_memory(void (*handler)(void));

// These call out_of_memory when the host has none left. Sizes that the checked program chooses are
// validated first. Release the results with free().
void *xalloc(size_t size);         // zeroed
void *xalloc_aligned(size_t size); // zeroed, on a 128-byte boundary
void *xrealloc(void *old, size_t size);
char *xformat(const char *format, ...) PRINTF_LIKE(1, 2);

// Why a call failed, in words for the user.
typedef struct Error {
    char text[512];
} Error;

// Always returns false, so that a caller can `return error_set(...)`.
bool error_set(Error *error, const char *format, ...) PRINTF_LIKE(2, 3);

// `bit` takes the number of each set bit of a 32-bit mask in rising order.
#define FOR_EACH_BIT(bit, mask)                                                                    \
    for (u32 bit##_rest = (mask), bit;                                                             \
         bit##_rest && ((bit) = (u32)__builtin_ctz(bit##_rest), true);                             \
         bit##_rest &= bit##_rest - 1)

static inline u32 lowest_bit(u32 mask) { return (u32)__builtin_ctz(mask); }
static inline u32 highest_bit(u32 mask) { return 31 - (u32)__builtin_clz(mask); }
static inline u32 count_bits(u32 mask) { return (u32)__builtin_popcount(mask); }
static inline u32 low_bits(u32 count) { return (u32)((UINT64_C(1) << count) - 1); }

double seconds_now(void); // on a clock that never goes back
