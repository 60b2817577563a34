"""What every operator shares: the C binding, kinds of array, plans and launches."""
