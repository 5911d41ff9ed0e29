"""What several pages share: route parameters, the names of faults, scripts and styles."""
