// What clang's own builds call, beyond libgcc.
#include <stddef.h>
#include <stdint.h>

void *memmove(void *to, const void *from, size_t count) {
    volatile char *out = to;
    for (size_t i = 0; i < count; i++) {
        size_t at = to < from ? i : count - 1 - i;
        out[at] = ((const char *)from)[at];
    }
    return to;
}

void *memcpy(void *to, const void *from, size_t count) { return memmove(to, from, count); }

void *memset(void *to, int byte, size_t count) {
    while (count--) ((volatile char *)to)[count] = byte;
    return to;
}

#ifdef __hexagon__
void __hexagon_memcpy_likely_aligned_min32bytes_mult8bytes(void *to, void *from, size_t n) { memmove(to, from, n); }

uint64_t __hexagon_udivdi3(uint64_t x, uint64_t y) {
    uint64_t quotient = 0;
    for (int bit = 63; bit >= 0; bit--)
        if (x >> bit >= y) x -= y << bit, quotient |= 1ull << bit;
    return quotient;
}

int64_t __hexagon_divdi3(int64_t x, int64_t y) {
    uint64_t quotient = __hexagon_udivdi3(x < 0 ? -(uint64_t)x : x, y < 0 ? -(uint64_t)y : y);
    return (x ^ y) < 0 ? -quotient : quotient;
}

uint64_t __hexagon_umoddi3(uint64_t x, uint64_t y) { return x - y * __hexagon_udivdi3(x, y); }
int64_t __hexagon_moddi3(int64_t x, int64_t y) { return x - (uint64_t)y * __hexagon_divdi3(x, y); }
uint32_t __hexagon_udivsi3(uint32_t x, uint32_t y) { return __hexagon_udivdi3(x, y); }
uint32_t __hexagon_umodsi3(uint32_t x, uint32_t y) { return __hexagon_umoddi3(x, y); }
int32_t __hexagon_divsi3(int32_t x, int32_t y) { return __hexagon_divdi3(x, y); }
int32_t __hexagon_modsi3(int32_t x, int32_t y) { return __hexagon_moddi3(x, y); }
#else
#define ALIGNED(n) \
    void __aeabi_memcpy##n(void *to, void *from, size_t count) { memmove(to, from, count); } \
    void __aeabi_memmove##n(void *to, void *from, size_t count) { memmove(to, from, count); } \
    void __aeabi_memset##n(void *to, size_t count, int byte) { memset(to, byte, count); } \
    void __aeabi_memclr##n(void *to, size_t count) { memset(to, 0, count); }
ALIGNED() ALIGNED(4) ALIGNED(8)
void __aeabi_unwind_cpp_pr0(void) {}
void __aeabi_unwind_cpp_pr1(void) {}
#endif
