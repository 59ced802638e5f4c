// The WebAssembly module that the `wasm` program receives.

void report(int value);

static signed char samples[1000];

__attribute__((export_name("buffer"))) signed char *buffer(void) { return samples; }

__attribute__((export_name("energy"))) int energy(const signed char *x, int n) {
    int sum = 0;
    for (int i = 0; i < n; i++) sum += x[i] * x[i];
    report(sum);
    return sum;
}
