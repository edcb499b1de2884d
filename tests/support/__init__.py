"""What the tests share: back ends, seeded cases, array builders and the accuracy checks."""
