// Functions whose machine IR has calls, subregisters, early clobbers, exceptions and spills.
#include <stdexcept>
#include <string>

#define EACH(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14) X(15) X(16) X(17) X(18) X(19)
#define LOAD(n) long v##n = in[n];
#define MIX(n) v##n = v##n * 3 + (step ^ sum), sum += v##n >> 3;
#define ADD(n) sum = sum * 5 + v##n;

extern "C" {
double measure(double);

long crowded(volatile long *in, long steps) {
  long sum = 0;
  EACH(LOAD)
  for (long step = 0; step < steps; step++) { EACH(MIX) }
  EACH(ADD)
  return sum;
}

int roomy(int a, int b) { return a * b + a; }

double across_a_call(double a, double b) { return measure(a) * b; }

unsigned narrow(const unsigned char *bytes, unsigned short *out, int count, int by) {
  unsigned total = 0;
  for (int i = 0; i < count; i++) {
    out[i] = (unsigned char)(bytes[i] % (unsigned char)by) << (by & 7) | (total >> 8 & 255);
    total += (total < bytes[i]) + out[i] / by;
  }
  return total;
}

long assembly(long a, long b) {
  long result;
  __asm__("mov %1, %0; add %2, %0" : "=&r"(result) : "r"(a), "r"(b) : "rbx");
  return result + a;
}
}

std::string throwing(const std::string &text, int times) {
  std::string all;
  try {
    for (int i = 0; i < times; i++) all += text.substr(i) + std::to_string(measure(i) * times);
  } catch (const std::out_of_range &) {
    all += char(times);
  }
  return all;
}
