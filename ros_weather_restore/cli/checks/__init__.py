"""The checks of `weather-restore doctor`."""
