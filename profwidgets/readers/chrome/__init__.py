"""The Chrome trace container, which Kineto and Ascend both write."""
