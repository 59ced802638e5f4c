// Levenshtein distance with one row.
#include "kernel.h"

KERNEL int kernel(const char *a, const char *b, uint16_t *restrict row, int n) {
  for (int j = 0; j <= n; j++) row[j] = j;
  for (int i = 1; i <= n; i++) {
    int diagonal = row[0];
    row[0] = i;
    for (int j = 1; j <= n; j++) {
      int best = diagonal + (a[i - 1] != b[j - 1]);
      diagonal = row[j];
      if (row[j] + 1 < best) best = row[j] + 1;
      if (row[j - 1] + 1 < best) best = row[j - 1] + 1;
      row[j] = best;
    }
  }
  return row[n];
}

#ifdef DRIVER
SIZES(8, 48)
void run(int n) {
  char *a = RANGED(char, n, 'a', 'e'), *b = RANGED(char, n, 'a', 'e');
  uint16_t *row = ARRAY(uint16_t, n + 1);
  int d;
  TIMED(d = kernel(a, b, row, n));
  observe(d);
}
#endif
