// dot-clang19.ll is this file, through
// clang-19 --target=thumbv8.1m.main-none-eabihf -mcpu=cortex-m55 -O1 -g -fdebug-compilation-dir=. -S -emit-llvm

int dot(const signed char *restrict a, const signed char *restrict b, int n) {
    int sum = 0;
    for (int i = 0; i < n; i++) sum += a[i] * b[i];
    return sum;
}
