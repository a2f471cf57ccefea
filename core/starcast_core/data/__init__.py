"""What Starcast knows of the world: ids, times, the scale, histories, movies and live changes."""
