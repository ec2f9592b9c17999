"""The service. This module stays light: importing it loads neither the server nor the engine."""
