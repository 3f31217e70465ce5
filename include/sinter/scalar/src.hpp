// The definitions of this folder.
#pragma once

#include "sinter/scalar/condition.ipp"
#include "sinter/scalar/data_type.ipp"
#include "sinter/scalar/division.ipp"
#include "sinter/scalar/expr.ipp"
#include "sinter/scalar/expr_text.ipp"
#include "sinter/scalar/facts.ipp"
#include "sinter/scalar/number.ipp"
#include "sinter/scalar/polynomial.ipp"
#include "sinter/scalar/range.ipp"
#include "sinter/scalar/tape.ipp"
