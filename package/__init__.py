"""Loop perforation for ordinary C projects."""
