-- Where a branch has been pushed. Jobs that add to one branch share its row.
CREATE TABLE publications (
    branch      TEXT PRIMARY KEY,
    publication TEXT NOT NULL
) STRICT;
