-- The images of tasks' notes. `name` is the path that the notes give, which is made of the content's digest.
CREATE TABLE task_images (
    project TEXT NOT NULL,
    name    TEXT NOT NULL,
    bytes   BLOB NOT NULL,
    PRIMARY KEY (project, name)
) STRICT;
