"""The server's side of the viewport in the path nodes. The page's side is in web/."""
