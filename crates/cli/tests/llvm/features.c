// The parts of C that csmith does not write. `entry` returns a hash of what they compute.
#include <stdarg.h>
#include <stdatomic.h>
#include <stdint.h>

#define KEEP __attribute__((noinline))

static uint32_t hash;
static volatile int zero;

KEEP static void mix(uint64_t value) { hash = (hash * 31 + (uint32_t)value) * 33 ^ (value >> 32); }
KEEP static void mix_float(float value) { mix((union { float f; uint32_t bits; }){value}.bits); }

KEEP static int sparse(long long x) {
    switch (x) {
    case -0x100000000: return 1;
    case -2: case -1: mix(x);
    case 0: case 2: case 3: mix(2); return 2;
    case 100 ... 110: mix(3); return 3;
    case 0x100000002: return 4;
    default: return 5;
    }
}

KEEP static int dense(signed char x) {
    switch (x) {
    case -128: mix(7);
    case -3: case 1: mix(8); break;
    case 2: return 9;
    case 4: mix(10);
    case 5: case 127: mix(11);
    }
    return x;
}

KEEP static long long sum(const char *kinds, ...) {
    va_list list, again;
    long long total = 0;
    va_start(list, kinds);
    va_copy(again, list);
    for (; *kinds; kinds++) total = total * 3 + (*kinds == 'l' ? va_arg(list, long long) : va_arg(list, int));
    total += va_arg(again, int);
    va_end(again);
    va_end(list);
    return total;
}

static int twice(int x) { return 2 * x; }
int other_name(int) __attribute__((alias("twice")));
KEEP static int count_down(int n, int total) {
    if (n == 0) return total;
    __attribute__((musttail)) return count_down(n - 1, total + n);
}

static struct node { const char *name; struct node *next; int (*apply)(int); short pad[3]; } nodes[] = {
    {"caf\xc3\xa9\\\"", nodes + 1, twice}, {"second" + 2, 0, other_name, {1, -2}},
};
static uintptr_t inside = (uintptr_t)&nodes[1].pad[1];

KEEP static void scale(int *restrict out, const short *restrict in, const int *factor, int n) {
    for (int i = 0; i < n; i++) out[i] = in[i] * *factor + (i ? out[i - 1] : 0);
}

// The second pointer is the first, and reaches the callee's accesses only through memory.
static int *volatile hidden;
KEEP static int through_memory(int *restrict p) {
    hidden = p;
    *p = 1;
    *hidden = 2;
    return *p;
}

KEEP static void vectorizable(uint8_t *a, const int16_t *b, int n) {
    int total = 0;
    for (int i = 0; i < n; i++) a[i] = b[i] > 100 ? 100 : b[i] < 0 ? 0 : b[i];
    for (int i = 0; i < n; i++) total += a[i] * b[i];
    for (int i = 0; i < n; i++) if (b[i] & 1) a[i] += 3;
    mix(total);
}

typedef int32_t Quad __attribute__((vector_size(16)));
typedef float Floats __attribute__((vector_size(16)));

static void vectors(int seed) {
    Quad a = {seed, 2, -3, seed * 9}, b = __builtin_shufflevector(a, a + 7, 5, 0, 3, 6);
    Floats f = __builtin_convertvector((a < b & a) | b << 2, Floats) * 0.25f;
    for (int i = 0; i < 4; i++) mix_float(f[i]);
}

static void floats(float x) {
    mix(__builtin_isnan(x) + 2 * __builtin_isinf(x) + 4 * __builtin_isnormal(x) + 8 * !!__builtin_signbit(x));
    mix(__builtin_isfpclass(x, 0x1b0) + 2 * (x < 2.5f) + 4 * !(x >= -1) + 8 * __builtin_islessgreater(x, 0));
    mix_float(__builtin_copysignf(3, x));
    if (__builtin_fabsf(x) < 1e9f) mix((int64_t)x + (uint16_t)__builtin_fabsf(x * 0x1p-16f));
}

static void atomics(void) {
    static _Atomic int word = 5;
    static _Atomic unsigned char byte = 250;
    int expected = 12;
    mix(atomic_fetch_add(&word, 7));
    mix(atomic_compare_exchange_strong(&word, &expected, 40));
    mix(atomic_compare_exchange_strong(&word, &expected, 41) + expected);
    atomic_thread_fence(memory_order_seq_cst);
    mix(atomic_fetch_xor(&byte, 0x0f));
    atomic_store(&byte, atomic_exchange(&word, -1) + atomic_load(&byte));
    mix(byte + word);
}

int entry(void) {
    static const long long cases[] = {-0x100000000, -3, -2, 0, 1, 2, 5, 105, 111, 127, 128, 0x100000002, 0x100000003};
    static const float samples[] = {0, -0.0f, 1e-40f, -2.5f, 7e8f, __builtin_inff(), __builtin_nanf("")};
    for (unsigned i = 0; i < sizeof cases / sizeof *cases; i++) mix(sparse(cases[i]) * 1000 + dense(cases[i]));
    for (unsigned i = 0; i < sizeof samples / sizeof *samples; i++) floats(samples[i + zero]);
    mix(sum("ilil", 1, 2ll << 40, -3, -4ll));
    mix(count_down(100 + zero, 0));
    for (struct node *node = nodes + zero; node; node = node->next) mix(node->apply(node->name[3]));
    mix(*(short *)(inside + zero));

    int out[37], factor = 3, product;
    short in[37];
    uint8_t bytes[37];
    for (int i = 0; i < 37; i++) in[i] = i * i - 90;
    scale(out, in, &factor, 37 + zero);
    vectorizable(bytes, in, 37 + zero);
    __builtin_memmove(bytes + 1, bytes, 20 + zero);
    for (int i = 0; i < 37; i++) mix(out[i] + bytes[i]);
    mix(through_memory(out));
    if (__builtin_expect(__builtin_mul_overflow(hash | 1 << 30, 5, &product), 0)) mix(product);
    _BitInt(90) wide = (_BitInt(90))hash << 50;
    mix(wide * 3 >> 30);
    vectors(hash & 0xff);
    atomics();
    return hash;
}
