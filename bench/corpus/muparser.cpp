// Parses formulas and evaluates each along a line, as a plotting program does.
#include "muParser.h"
#include "harness.h"

static void append_formula(Text *formula, int depth) {
  static const char *const operators[] = {"+", "-", "*", "+", "*"};
  static const char *const functions[] = {"sin(", "abs(", "max(y, ", "avg(x, 1, ", "(x < y ? 2 : ", "(", "(", "("};
  if (depth == 0) {
    if (random_below(3)) append(formula, "%s", random_below(2) ? "x" : random_below(2) ? "y" : "y^2");
    else append(formula, "%u.5", random_below(10));
    return;
  }
  append(formula, "%s", functions[random_below(8)]);
  append_formula(formula, depth - 1);
  append(formula, " %s ", operators[random_below(5)]);
  append_formula(formula, random_below(depth));
  append(formula, ")");
}

void workload() {
  mu::Parser parser;
  double x, y;
  parser.DefineVar("x", &x);
  parser.DefineVar("y", &y);
  Text formula = {};
  for (int formulas = scaled(550); formulas; formulas--) {
    formula.size = 0;
    append_formula(&formula, 1 + random_below(5));
    parser.SetExpr(formula.bytes);
    double sum = 0;
    for (x = -2, y = random_real(); x < 2; x += 0.004) sum += parser.Eval();
    digest_number(sum);
  }
}
