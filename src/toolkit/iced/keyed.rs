//! A wrapper that moves the state of a list's widgets along with their rows.

use std::{collections::HashMap, hash::Hash, mem};

use iced_runtime::core::{
    self, Clipboard, Element, Event, Layout, Length, Rectangle, Shell, Size, Vector, Widget, layout, mouse, overlay,
    renderer,
    widget::{Operation, Tree, tree},
};

/// Wraps a `column` or a `row` so that each child keeps its focus, caret and other state when it changes its place.
///
/// `keys` names the children, in order. iced keeps state by position, and its own `keyed_column` only follows insertions
/// and removals. So without this, typing in a row that moves goes on in another row.
///
/// # Panics
///
/// When the view is laid out, if `list` does not have exactly one child for each key.
pub fn keyed<'a, K, Message: 'a, Theme: 'a, Renderer: core::Renderer + 'a>(
    keys: impl IntoIterator<Item = K>,
    list: impl Into<Element<'a, Message, Theme, Renderer>>,
) -> Element<'a, Message, Theme, Renderer>
where
    K: Clone + Eq + Hash + 'static,
{
    Element::new(Keyed { keys: keys.into_iter().collect(), list: list.into() })
}

struct Keyed<'a, K, Message, Theme, Renderer> {
    keys: Vec<K>,
    list: Element<'a, Message, Theme, Renderer>,
}

/// The keys of the children that the tree has now.
struct ShownKeys<K>(Vec<K>);

impl<K, Message, Theme, Renderer> Widget<Message, Theme, Renderer> for Keyed<'_, K, Message, Theme, Renderer>
where
    K: Clone + Eq + Hash + 'static,
    Renderer: core::Renderer,
{
    fn tag(&self) -> tree::Tag {
        tree::Tag::of::<ShownKeys<K>>()
    }

    fn state(&self) -> tree::State {
        tree::State::new(ShownKeys(self.keys.clone()))
    }

    fn children(&self) -> Vec<Tree> {
        vec![Tree::new(&self.list)]
    }

    fn diff(&self, tree: &mut Tree) {
        let (ShownKeys(shown), list) = (tree.state.downcast_mut::<ShownKeys<K>>(), &mut tree.children[0]);
        if *shown != self.keys {
            let shown = mem::replace(shown, self.keys.clone());
            let mut states: HashMap<K, Tree> = shown.into_iter().zip(mem::take(&mut list.children)).collect();
            list.children = self.keys.iter().map(|key| states.remove(key).unwrap_or_else(Tree::empty)).collect();
        }
        list.diff(&self.list);
    }

    fn size(&self) -> Size<Length> {
        self.list.as_widget().size()
    }

    fn size_hint(&self) -> Size<Length> {
        self.list.as_widget().size_hint()
    }

    fn layout(&mut self, tree: &mut Tree, renderer: &Renderer, limits: &layout::Limits) -> layout::Node {
        let (keys, children) = (self.keys.len(), tree.children[0].children.len());
        assert!(
            keys == children,
            "`keyed` was given {keys} keys for a widget with {children} children: pass it the column or row itself"
        );
        self.list.as_widget_mut().layout(&mut tree.children[0], renderer, limits)
    }

    fn operate(&mut self, tree: &mut Tree, layout: Layout<'_>, renderer: &Renderer, operation: &mut dyn Operation) {
        self.list.as_widget_mut().operate(&mut tree.children[0], layout, renderer, operation);
    }

    fn update(
        &mut self,
        tree: &mut Tree,
        event: &Event,
        layout: Layout<'_>,
        cursor: mouse::Cursor,
        renderer: &Renderer,
        clipboard: &mut dyn Clipboard,
        shell: &mut Shell<'_, Message>,
        viewport: &Rectangle,
    ) {
        let tree = &mut tree.children[0];
        self.list.as_widget_mut().update(tree, event, layout, cursor, renderer, clipboard, shell, viewport);
    }

    fn mouse_interaction(
        &self,
        tree: &Tree,
        layout: Layout<'_>,
        cursor: mouse::Cursor,
        viewport: &Rectangle,
        renderer: &Renderer,
    ) -> mouse::Interaction {
        self.list.as_widget().mouse_interaction(&tree.children[0], layout, cursor, viewport, renderer)
    }

    fn draw(
        &self,
        tree: &Tree,
        renderer: &mut Renderer,
        theme: &Theme,
        style: &renderer::Style,
        layout: Layout<'_>,
        cursor: mouse::Cursor,
        viewport: &Rectangle,
    ) {
        self.list.as_widget().draw(&tree.children[0], renderer, theme, style, layout, cursor, viewport);
    }

    fn overlay<'a>(
        &'a mut self,
        tree: &'a mut Tree,
        layout: Layout<'a>,
        renderer: &Renderer,
        viewport: &Rectangle,
        translation: Vector,
    ) -> Option<overlay::Element<'a, Message, Theme, Renderer>> {
        self.list.as_widget_mut().overlay(&mut tree.children[0], layout, renderer, viewport, translation)
    }
}
