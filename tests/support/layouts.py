"""Blender makes no UILayout without a window. This one holds each call to Blender's own definition, and notes it."""

from types import SimpleNamespace

import bpy

_FUNCTIONS = bpy.types.UILayout.bl_rna.functions


class Layout:
    def __init__(self, drawn, tips):
        self.__dict__.update(drawn=drawn, tips=tips)

    def __setattr__(self, name, value):
        assert not bpy.types.UILayout.bl_rna.properties[name].is_readonly

    def __getattr__(self, name):
        parameters = _FUNCTIONS[name].parameters

        def call(*given, **named):
            assert set(named) <= set(parameters.keys()), (name, named)
            assert "icon" not in named or named["icon"] in parameters["icon"].enum_items
            self.drawn.append(str(named.get("text", "")))
            if name in ("prop", "prop_search", "prop_enum"):
                assert given[1] == "name" or given[0].bl_rna.properties[given[1]].description, f"{given[1]}: no tooltip"
                self.drawn.append(f"<{given[1]}>")
                shown = given[0].bl_rna.properties[given[1]]
                self.tips.extend(
                    f"{each.name} {each.description}" for each in (shown, *getattr(shown, "enum_items", ()))
                )
            elif name in ("menu", "template_list"):
                assert hasattr(bpy.types, given[0])
            elif name in ("operator", "operator_menu_enum"):
                group, operator = given[0].split(".")
                definition = getattr(getattr(bpy.ops, group), operator).get_rna_type()
                assert definition.description
                self.tips.append(definition.description)
                self.drawn.append(f"[{given[0]}]")
                return _Arguments(definition)
            return Layout(self.drawn, self.tips)

        return call


class _Arguments:
    def __init__(self, definition):
        self.__dict__["definition"] = definition

    def __setattr__(self, name, value):
        assert name in self.definition.properties


class _Drawer(SimpleNamespace):
    def __getattr__(self, name):
        return getattr(self.data, name)


def draw(owner, data=None, tooltips=False):
    """Draw a panel, a menu or the preferences `data`. Returns its text, with <properties> and [operators]."""
    drawn, tips = [], []
    for method in ("draw_header", "draw"):
        if method in vars(owner):
            getattr(owner, method)(_Drawer(layout=Layout(drawn, tips), data=data), bpy.context)
    return " ".join(filter(None, drawn + tips * tooltips))
