"""Pages with known text, and the faults that are planted in their right answers."""
