#pragma once

#include <utility>
#include <vector>

#include "sinter/matmul/params.hpp"

namespace sinter::detail {

/// While one lives, it receives the candidates of the first product that its thread plans.
class MatmulListing {
 public:
  MatmulListing() : outer_(std::exchange(current(), this)) {}
  MatmulListing(const MatmulListing&) = delete;
  MatmulListing& operator=(const MatmulListing&) = delete;
  ~MatmulListing() { current() = outer_; }

  static MatmulListing*& current() {
    thread_local MatmulListing* listing = nullptr;
    return listing;
  }

  std::vector<MatmulParams> candidates;

 private:
  MatmulListing* outer_;
};

}  // namespace sinter::detail
