"""Teaching a hand model new signs, or new water, from a few examples: `dare train --from`.

The detector and the features stay fixed, and only the tree's linear classifiers are fitted again.
`trainer` runs the steps on a `starting_model`. `hand_crops` finds the signing hands, `crop_review`
shows them to the user, `inputs` augments them, and `classifiers` learns from those. Then `check`
cross-validates the result, and `language_draft` gives the new signs a meaning.
"""
