// Fits a dense linear model by its normal equations, and solves a sparse heat equation.
#include "harness.h"
#include <Eigen/Cholesky>
#include <Eigen/IterativeLinearSolvers>

using namespace Eigen;

static MatrixXd random_matrix(int rows, int columns) {
  MatrixXd matrix(rows, columns);
  for (double &cell : matrix.reshaped()) cell = random_real();
  return matrix;
}

static void fit_model() {
  MatrixXd samples = random_matrix(scaled(1000), 100);
  VectorXd observed = random_matrix(samples.rows(), 1);
  for (int round = 0; round < 8; round++) {
    MatrixXd normal = samples.transpose() * samples;
    normal.diagonal().array() += round;
    VectorXd weights = normal.ldlt().solve(samples.transpose() * observed);
    digest(weights.data(), weights.size() * sizeof(double));
  }
}

static void solve_heat_equation() {
  int width = 100, cells = width * scaled(120);
  std::vector<Triplet<double>> stencil;
  for (int cell = 0; cell < cells; cell++)
    for (int step : {-width, -1, 0, 1, width})
      if (cell + step >= 0 && cell + step < cells) stencil.emplace_back(cell, cell + step, step ? -1 : 4.01);
  SparseMatrix<double> matrix(cells, cells);
  matrix.setFromTriplets(stencil.begin(), stencil.end());
  ConjugateGradient<SparseMatrix<double>> solver(matrix);
  VectorXd sources = random_matrix(cells, 1), heat = solver.setTolerance(1e-8).solve(sources);
  CHECK(solver.info() == Success);
  digest(heat.data(), heat.size() * sizeof(double));
}

void workload() {
  fit_model();
  solve_heat_equation();
}
