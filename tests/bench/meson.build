# Programs named NAME-bench, built on `support`. `scripts/test --bench NAME` runs one inside a test host.
