"""Where boards come from: folders, cameras and uploads, and what triggers an inspection."""
