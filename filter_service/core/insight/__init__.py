"""Questions about profiles and stored documents. None of them changes anything."""
