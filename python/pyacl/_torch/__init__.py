"""Jobs on torch's tensors under autograd and in traces. Imported when the first such tensor comes."""
