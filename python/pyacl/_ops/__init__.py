"""The operators: each one's public function, and the checks of its arguments."""
