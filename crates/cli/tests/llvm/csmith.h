// Stands for csmith's own header, which needs a C library. `entry` returns the program's checksum.
#include <float.h>
#include <limits.h>
#include <stdint.h>

double fabs(double), ldexp(double, int);
float fabsf(float), ldexpf(float, int);

#define STATIC static
#define UNDEFINED(value) (value)
#define LOG_INDEX
#define LOG_EXEC
#define FUNC_NAME(name) (safe_##name)
#define assert(condition)
#include <safe_math.h>

static uint32_t crc32_context;

static void mix(uint64_t value) { crc32_context = (crc32_context * 31 + (uint32_t)value) * 33 ^ (value >> 32); }

#define transparent_crc(value, name, verbose) mix(value)
#define printf(...) 0
#define crc32_gentab()
#define platform_main_begin()
#define platform_main_end(checksum, verbose) return checksum
#define main entry
