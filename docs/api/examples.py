"""A Griffe extension for the API reference. Griffe shows a section as code only under the title "Examples"."""

from typing import Any

import griffe


class SingularExample(griffe.Extension):
    """Treats a docstring's "Example" section, as the Google style also allows, like an "Examples" one."""

    def on_instance(self, *, obj: griffe.Object, **kwargs: Any) -> None:
        """Retitle the section in the docstring of `obj`, as Griffe reads it."""
        if obj.docstring:
            obj.docstring.value = obj.docstring.value.replace("\nExample:\n", "\nExamples:\n")
