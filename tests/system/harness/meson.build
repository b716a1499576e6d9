sources = files('harness_test.cpp')
