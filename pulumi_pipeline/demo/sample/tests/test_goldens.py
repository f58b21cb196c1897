from pulumi_pipeline.goldens import golden_tests

test_goldens = golden_tests()
