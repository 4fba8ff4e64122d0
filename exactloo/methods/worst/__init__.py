"""The greatest value of a mean over all problems of one shape.

For a learner that ignores order, a mean over samples is a polynomial in the cells'
probabilities.

    outcomes    lists what each count vector may give, by one enumeration
    means       adds those outcomes up to the exact polynomial
    search      brackets its greatest value
    climbing    finds good problems, for the lower end of the bracket
    simplices   halves sets of problems, for the upper end
"""
