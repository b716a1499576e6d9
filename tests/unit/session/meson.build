sources = files('capture_test.cpp')
