// Trains a classifier and a regression with the default kernel, and predicts rows that they have not seen.
#include "harness.h"
#include "svm.h"

enum { FEATURES = 32, CLASSES = 3 };

// Each class is a cloud of points, and the clouds overlap.
static svm_problem random_table(int rows) {
  svm_problem table{rows, new double[rows], new svm_node *[rows]};
  for (int row = 0; row < rows; row++) {
    int label = random_below(CLASSES);
    svm_node *cell = table.x[row] = new svm_node[FEATURES + 1];
    for (int feature = 0; feature < FEATURES; feature++)
      *cell++ = {feature + 1, random_real() + 0.4 * (feature % CLASSES == label)};
    cell->index = -1;
    table.y[row] = label;
  }
  return table;
}

void workload() {
  svm_set_print_string_function([](const char *) {});
  svm_problem training = random_table(scaled(1200)), unseen = random_table(scaled(1200));
  svm_parameter settings{};
  settings.kernel_type = RBF;
  settings.gamma = 1.0 / FEATURES;
  settings.cache_size = 100;
  settings.eps = 0.001;
  settings.C = 1;
  settings.p = 0.1;
  settings.shrinking = 1;
  const int tasks[] = {C_SVC, EPSILON_SVR};
  for (int task : tasks) {
    settings.svm_type = task;
    CHECK(!svm_check_parameter(&training, &settings));
    svm_model *model = svm_train(&training, &settings);
    for (int row = 0; row < unseen.l; row++) digest_number(svm_predict(model, unseen.x[row]));
    svm_free_and_destroy_model(&model);
  }
}
